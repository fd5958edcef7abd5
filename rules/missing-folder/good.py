import os

import torch
from torch.profiler import profile

device, width = ("cuda", 4096) if torch.cuda.is_available() else ("cpu", 16)  # A short GPU step can lose its kernels.
model = torch.nn.Linear(width, width).to(device)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)


def train_step():
    loss = model(torch.randn(width, width, device=device)).square().mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    return loss


with profile() as prof:
    for batch in range(8):
        loss = train_step()

os.makedirs("traces", exist_ok=True)
prof.export_chrome_trace("traces/trace.json")
print(f"final loss {loss.item():.3f}")
