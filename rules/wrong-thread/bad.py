import threading

import torch
from torch.profiler import profile, tensorboard_trace_handler

device, width = ("cuda", 4096) if torch.cuda.is_available() else ("cpu", 16)  # A short GPU step can lose its kernels.
model = torch.nn.Linear(width, width).to(device)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)


def train_step():
    loss = model(torch.randn(width, width, device=device)).square().mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    return loss


def train():
    for batch in range(8):
        loss = train_step()
    print(f"final loss {loss.item():.3f}")


with profile(on_trace_ready=tensorboard_trace_handler("log")):
    worker = threading.Thread(target=train)
    worker.start()
    worker.join()
