import os

import torch
from torch.profiler import profile

device, width = ("cuda", 4096) if torch.cuda.is_available() else ("cpu", 16)  # A short GPU step can lose its kernels.
model = torch.nn.Linear(width, width).to(device)
first = 2
last = first + int(os.environ.get("PROFILED_BATCHES", "1")) - 1

prof = profile()
for batch in range(5):
    if batch == first:
        prof.start()
    if batch == last:
        prof.stop()
    loss = model(torch.randn(width, width, device=device)).square().mean()
prof.export_chrome_trace("trace.json")

print(f"final loss {loss.item():.3f}")
