import lightning as L
import torch
from lightning.pytorch.profilers import PyTorchProfiler
from torch.profiler import schedule
from torch.utils.data import DataLoader, TensorDataset

device, width = ("cuda", 4096) if torch.cuda.is_available() else ("cpu", 16)  # A short GPU step can lose its kernels.


class Regressor(L.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(width, width)

    def forward(self, inputs):
        return self.layer(inputs.repeat(width // 4, 1, 1)).mean(0)

    def training_step(self, batch):
        inputs, targets = batch
        return torch.nn.functional.mse_loss(self(inputs), targets)

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.1)


loader = DataLoader(TensorDataset(torch.randn(80, width), torch.randn(80, width)), batch_size=8)
profiler = PyTorchProfiler(dirpath="log", schedule=schedule(wait=1, warmup=1, active=6, repeat=1))
trainer = L.Trainer(profiler=profiler, max_epochs=1, accelerator=device, devices=1, logger=False)
trainer.fit(Regressor(), loader)
print(f"trained for {trainer.global_step} steps")
