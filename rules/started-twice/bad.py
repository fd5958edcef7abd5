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


prof = profile(on_trace_ready=tensorboard_trace_handler("log"))
prof.start()
for batch in range(5):
    loss = train_step()

prof.start()
with torch.no_grad():
    for batch in range(3):
        model(torch.randn(width, width, device=device))
prof.stop()

print(f"final loss {loss.item():.3f}")
