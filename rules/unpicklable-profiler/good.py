import copy

import lightning as L
import torch
from lightning.pytorch.profilers import PyTorchProfiler
from torch.utils.data import DataLoader, TensorDataset

device, width = ("cuda", 4096) if torch.cuda.is_available() else ("cpu", 16)  # A short GPU step can lose its kernels.


class Regressor(L.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(width, width)
        self.snapshots = []

    def forward(self, inputs):
        return self.layer(inputs.repeat(width // 4, 1, 1)).mean(0)

    def training_step(self, batch):
        inputs, targets = batch
        return torch.nn.functional.mse_loss(self(inputs), targets)

    def on_train_batch_end(self, outputs, batch, batch_index):
        self.snapshots.append(copy.deepcopy(self.layer))

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.1)


loader = DataLoader(TensorDataset(torch.randn(80, width), torch.randn(80, width)), batch_size=8)
profiler = PyTorchProfiler(dirpath="log", record_module_names=False)
trainer = L.Trainer(profiler=profiler, max_epochs=1, accelerator=device, devices=1, logger=False)
trainer.fit(Regressor(), loader)
print(f"trained for {trainer.global_step} steps")
