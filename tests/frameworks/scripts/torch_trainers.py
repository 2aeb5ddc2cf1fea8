"""torch_trainers.py LIBRARY: a trainer that evaluates now and then, timed by its own callbacks."""

import sys
import time

import torch
from timed import begin, end, finish
from torch import nn

DATA = torch.randn(64, 8)


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(8, 8)

    def forward(self, x, labels=None):
        time.sleep(0.01)
        logits = self.layer(x)
        return {"loss": logits.square().mean(), "logits": logits}


def compute_metrics(predictions):
    time.sleep(0.15)
    return {"accuracy": 1.0}


def hugging_face():
    from transformers import Trainer, TrainerCallback, TrainingArguments

    class Stopwatch(TrainerCallback):
        def on_step_begin(self, *args, **kwargs):
            end("train")
            begin("train")

        def on_step_end(self, args, state, control, **kwargs):
            if control.should_evaluate:
                end("train")
                begin("eval")

        def on_evaluate(self, *args, **kwargs):
            end("eval")

    options = TrainingArguments(
        "out",
        max_steps=60,
        eval_strategy="steps",
        eval_steps=15,
        gradient_accumulation_steps=2,
        per_device_train_batch_size=4,
        save_strategy="no",
        report_to=[],
        disable_tqdm=True,
        use_cpu=True,
    )
    rows = [{"x": row, "labels": 0} for row in DATA]
    Trainer(
        Net(),
        options,
        train_dataset=rows,
        eval_dataset=rows,
        compute_metrics=compute_metrics,
        callbacks=[Stopwatch()],
    ).train()


def lightning():
    import lightning

    class Module(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.net = Net()

        def training_step(self, batch):
            end("train")
            begin("train")
            return self.net(batch)["loss"]

        def validation_step(self, batch):
            self.net(batch)

        def on_validation_start(self):
            end("train")
            begin("eval")

        def on_validation_epoch_end(self):
            compute_metrics(None)

        def on_validation_end(self):
            end("eval")

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0.01)

    off = dict.fromkeys(("logger", "enable_checkpointing", "enable_progress_bar"), False)
    trainer = lightning.Trainer(max_epochs=3, num_sanity_val_steps=0, **off)
    trainer.fit(Module(), *(torch.utils.data.DataLoader(DATA, size) for size in (2, 8)))


globals()[sys.argv[1]]()
finish()
