import os

import torch
from torch.profiler import profile, schedule, tensorboard_trace_handler

device, width = ("cuda", 4096) if torch.cuda.is_available() else ("cpu", 16)  # A short GPU step can lose its kernels.
model = torch.nn.Linear(width, width).to(device)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)


def train_step():
    loss = model(torch.randn(width, width, device=device)).square().mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    return loss


def run_rank():
    prof = None
    if int(os.environ["RANK"]) == 0:
        prof = profile(
            schedule=schedule(wait=1, warmup=1, active=3, repeat=1), on_trace_ready=tensorboard_trace_handler("log")
        )
        prof.start()
    for batch in range(8):
        loss = train_step()
        prof.step()
    if prof is not None:
        prof.stop()
    print(f"rank {os.environ['RANK']}: final loss {loss.item():.3f}")


# A launcher would give each rank a process of its own.
for rank in ("0", "1"):
    os.environ["RANK"] = rank
    run_rank()
