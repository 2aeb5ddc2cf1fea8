"""A small GPT-2 under Hugging Face's Trainer."""

import argparse
import copy
import json
from typing import Any

import numpy as np
import torch
from corpus import VOCABULARY, clean_text, encode, make_documents
from stopwatch import is_chosen, planted, step_done
from transformers import GPT2Config, GPT2LMHeadModel, Trainer, TrainerCallback, TrainingArguments

LENGTH = 64


class Documents(torch.utils.data.Dataset):
    def __init__(self) -> None:
        self.texts = make_documents(20_000, 50)

    def __len__(self) -> int:
        return len(self.texts)

    def __getitem__(self, index: int) -> dict[str, list[int]]:
        return {"input_ids": encode(clean_text(self.texts[index]))}


def pad_batch(examples: list[dict[str, list[int]]]) -> dict[str, torch.Tensor]:
    rows = [one["input_ids"] + [0] * (LENGTH - len(one["input_ids"])) for one in examples]
    with planted("collate") as masks:
        for _ in range(masks):
            allowed = []
            for i in range(LENGTH):
                allowed.append([int(j <= i and rows[0][j] != 0) for j in range(LENGTH)])
    with planted("collate_numpy") as draws:
        for _ in range(draws):
            noise = np.random.rand(len(rows), LENGTH, 64)
            np.argsort(noise, axis=-1)
    ids = torch.tensor(rows)
    return {"input_ids": ids, "labels": ids.clone()}


def token_accuracy(logits: torch.Tensor, labels: torch.Tensor) -> float:
    right = 0
    with planted("metric") as rows:
        for row in range(rows):
            for place in range(LENGTH - 1):
                guess = logits[row % len(labels), place].argmax().item()
                right += guess == labels[row % len(labels), place + 1].item()
    return right / max(1, rows * (LENGTH - 1))


class AccuracyTrainer(Trainer):
    def compute_loss(self, model: Any, inputs: Any, return_outputs: bool = False, **_: Any) -> Any:
        outputs = model(**inputs)
        self.accuracy = token_accuracy(outputs.logits.detach(), inputs["labels"])
        return (outputs.loss, outputs) if return_outputs else outputs.loss


class History(TrainerCallback):
    def __init__(self) -> None:
        self.rows = [{"step": step, "loss": 1 / (step + 1), "tag": "warm"} for step in range(200)]

    def on_log(self, args: Any, state: Any, control: Any, logs: Any = None, **_: Any) -> None:
        self.rows = [*self.rows[1:], logs]
        with planted("on_log") as files:
            for _ in range(files):
                with open("history.json", "w") as file:
                    json.dump(self.rows, file, indent=2)


class KeepBest(TrainerCallback):
    def remember(self, model: Any) -> None:
        with planted("deepcopy") as copies:
            for _ in range(copies):
                self.best = copy.deepcopy(model)

    def on_step_end(self, args: Any, state: Any, control: Any, model: Any = None, **_: Any) -> None:
        self.remember(model)
        step_done()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--width", type=int, default=64)
    parser.add_argument("--accumulate", type=int, default=1)
    parser.add_argument("--workers", type=int, default=0)
    args = parser.parse_args()
    config = GPT2Config(
        vocab_size=VOCABULARY, n_positions=LENGTH, n_embd=args.width, n_layer=2, n_head=4
    )
    settings = TrainingArguments(
        output_dir="out",
        use_cpu=True,
        max_steps=10**7,
        per_device_train_batch_size=8,
        gradient_accumulation_steps=args.accumulate,
        dataloader_num_workers=args.workers,
        logging_steps=1 if is_chosen("on_log") else 20,
        save_strategy="no",
        report_to=[],
    )
    AccuracyTrainer(
        model=GPT2LMHeadModel(config),
        args=settings,
        train_dataset=Documents(),
        data_collator=pad_batch,
        callbacks=[History(), KeepBest()],
    ).train()


if __name__ == "__main__":
    main()
