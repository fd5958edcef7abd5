import torch
from torch.profiler import profile, schedule, tensorboard_trace_handler
from transformers import Trainer, TrainerCallback, TrainingArguments

device, width = ("cuda", 4096) if torch.cuda.is_available() else ("cpu", 16)  # A short GPU step can lose its kernels.


class Regressor(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(width, width)

    def forward(self, inputs, labels):
        outputs = self.layer(inputs.repeat(width // 4, 1, 1)).mean(0)
        return {"loss": torch.nn.functional.mse_loss(outputs, labels)}


class TraceCallback(TrainerCallback):
    def on_train_begin(self, args, state, control, **kwargs):
        self.prof = profile(
            schedule=schedule(wait=1, warmup=1, active=3, repeat=1),
            on_trace_ready=tensorboard_trace_handler("log"),
        )
        self.prof.start()

    def on_train_batch_end(self, args, state, control, **kwargs):
        self.prof.step()

    def on_train_end(self, args, state, control, **kwargs):
        self.prof.stop()


examples = [{"inputs": torch.randn(width), "labels": torch.randn(width)} for _ in range(64)]
arguments = TrainingArguments("output", max_steps=8, use_cpu=device == "cpu", save_strategy="no", report_to="none")
trainer = Trainer(model=Regressor(), args=arguments, train_dataset=examples, callbacks=[TraceCallback()])
result = trainer.train()
print(f"final loss {result.training_loss:.3f}")
