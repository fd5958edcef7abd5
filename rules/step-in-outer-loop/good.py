import torch
from torch.profiler import profile, schedule, tensorboard_trace_handler
from torch.utils.data import DataLoader, TensorDataset

device, width = ("cuda", 4096) if torch.cuda.is_available() else ("cpu", 16)  # A short GPU step can lose its kernels.
model = torch.nn.Linear(width, width).to(device)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
loader = DataLoader(TensorDataset(torch.randn(64, width), torch.randn(64, width)), batch_size=8)

with profile(
    schedule=schedule(wait=1, warmup=1, active=3, repeat=1),
    on_trace_ready=tensorboard_trace_handler("log"),
) as prof:
    for epoch in range(2):
        for inputs, targets in loader:
            outputs = model(inputs.to(device).repeat(width // 4, 1, 1)).mean(0)
            loss = torch.nn.functional.mse_loss(outputs, targets.to(device))
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            prof.step()

print(f"final loss {loss.item():.3f}")
