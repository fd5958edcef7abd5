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


plan = schedule(wait=1, warmup=1, active=4, repeat=1)
prof = profile(schedule=plan, on_trace_ready=tensorboard_trace_handler("log"))
prof.start()
for epoch in range(2):
    for batch in range(4):
        loss = train_step()
        prof.step()
    prof.stop()
    print(f"epoch {epoch}: loss {loss.item():.3f}", flush=True)
