"""serving.py MODEL: answers requests, and trains nothing. Files named by the test steer it."""

import sys
import time
from pathlib import Path

calls = 0


def count(*ignored):
    global calls
    calls += 1
    while Path("stick").exists():
        time.sleep(0.05)


def generate():
    import torch
    from transformers import GPT2Config, GPT2LMHeadModel

    model = GPT2LMHeadModel(GPT2Config(vocab_size=50, n_embd=8, n_layer=1, n_head=1)).eval()
    model.transformer.register_forward_hook(count)
    prompt = torch.ones((1, 3), dtype=torch.long)
    return lambda: model.generate(prompt, min_new_tokens=5, max_new_tokens=5, pad_token_id=0)


def plain(compiled=False):
    import torch

    model = torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.ReLU()).eval()
    if compiled:
        model = torch.compile(model, backend="eager", fullgraph=True)
        return lambda: count(model(torch.ones(4)))
    model[0].register_forward_hook(count)
    return lambda: model(torch.ones(4))


def compiled():
    return plain(compiled=True)


def jax():
    import jax

    @jax.jit
    def predict(x):
        return x * 2

    return lambda: count(predict(1.0))


def keras():
    import keras
    import numpy as np

    model = keras.Sequential([keras.Input((4,)), keras.layers.Dense(2)])
    return lambda: count(model.predict(np.ones((2, 4)), verbose=0))


answer = globals()[sys.argv[1]]()
while not Path("finish").exists():
    if Path("rest").exists():
        print(f"resting after {calls}", flush=True)
        while Path("rest").exists():
            time.sleep(0.05)
    answer()
    time.sleep(0.005)
