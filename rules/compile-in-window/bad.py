import torch
from torch.profiler import profile

device, width = ("cuda", 4096) if torch.cuda.is_available() else ("cpu", 16)  # A short GPU step can lose its kernels.
model = torch.compile(torch.nn.Linear(width, width).to(device), backend="eager")
batch = torch.randn(width, width, device=device)

with profile() as prof:
    loss = model(batch).square().mean()
prof.export_chrome_trace("trace.json")

print("compiler in the profile:", any("dynamo_timed" in row.key for row in prof.key_averages()))
