"""PyTorch loops as people write them. Sleeps stand for a real model's work.

Each line of input names one, which then runs in a process of its own.
"""

import os
import sys
import time

import torch
from timed import finish, timed
from torch import nn
from torch.utils.data import DataLoader

DATA = torch.randn(64, 8)


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(8, 8)

    def forward(self, x):
        time.sleep(0.004)
        return self.layer(x)


def make():
    net = Net()
    return net, torch.optim.SGD(net.parameters(), 0.01)


def descend(optimizer, output):
    optimizer.zero_grad()
    output.square().mean().backward()
    optimizer.step()


def get_batch():
    time.sleep(0.001)
    return DATA[:4]


def endless(loader):
    while True:
        yield from loader


def gan():
    (critic, for_critic), (generator, for_generator) = make(), make()
    batches = endless(DataLoader(DATA, 9))
    for _ in range(30):
        with timed("train"):
            for _ in range(5):
                with torch.no_grad():
                    fake = generator(DATA[:1])
                descend(for_critic, critic(next(batches)) - fake)
            with torch.no_grad():
                noise = critic(DATA)
            descend(for_generator, generator(noise))


def two_together():
    (first, for_first), (second, for_second) = make(), make()
    for _ in range(60):
        with timed("train"):
            descend(for_first, first(DATA))
            descend(for_second, second(DATA))


def accumulation():
    model, optimizer = make()
    batches = endless(DataLoader(DATA, 4))
    for _ in range(40):
        with timed("train"):
            for _ in range(4):
                model(next(batches)).sum().backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
            optimizer.step()
            optimizer.zero_grad()


def ppo():
    agent, optimizer = make()
    for iteration in range(30):
        with timed("train"):
            actions = torch.zeros(6, 8)
            for t in range(6):
                with torch.no_grad():
                    action = agent(DATA[t])
                actions[t] = action
            with torch.no_grad():
                advantages = actions - agent(DATA[0])
            for _ in range(1 + iteration % 3):
                for batch in DataLoader(advantages, 3):
                    with torch.no_grad():
                        agent(batch).mean()
                    descend(optimizer, agent(batch))


def unnamed_rollouts():
    net, optimizer = make()
    for _ in range(25):
        with timed("train"):
            rows = []
            with torch.no_grad():
                for row in DATA[:3]:
                    rows.append(net(row))
            for _ in range(3):
                descend(optimizer, net(torch.stack(rows)))


@torch.no_grad()
def choose(policy, state):
    return policy(state)


def collect(policy):
    return [choose(policy, state) for state in DATA[:5]]


def learn(nets, memory):
    for net, optimizer in nets:
        for _ in range(3):
            descend(optimizer, net(torch.stack(memory)))


def evaluate_policy(policy):
    for state in DATA[:20]:
        choose(policy, state)


def actor_critic():
    nets = make(), make()
    for iteration in range(32):
        with timed("train"):
            memory = collect(nets[0][0])
            learn(nets, memory)
        if iteration % 5 == 3:
            with timed("eval"):
                evaluate_policy(nets[0][0])


def teacher_and_average():
    (student, optimizer), teacher, average = make(), Net().eval(), Net()
    batches = endless(DataLoader(DATA, 4))
    for step in range(60):
        with timed("train"):
            with torch.inference_mode():
                x = next(batches)
                y = teacher(x)
            descend(optimizer, student(x.clone()) - y.clone())
            if step % 4 == 3:
                with torch.no_grad():
                    time.sleep(0.005)
                    for old, new in zip(average.parameters(), student.parameters(), strict=True):
                        old.lerp_(new, 0.1)


def dqn():
    (q, optimizer), frozen = make(), Net()
    for step in range(60):
        with timed("train"):
            if step % 7 == 3:
                with torch.no_grad():
                    action = q(DATA[0]).argmax()
                time.sleep(0.001 * (action >= 0).item())
            with torch.no_grad():
                goal = frozen(DATA)
            descend(optimizer, q(DATA) - goal)


@torch.no_grad()
def estimate_loss(model):
    model.eval()
    losses = [model(get_batch()).mean() for _ in range(20)]
    model.train()
    return sum(losses)


def nano_gpt():
    model, optimizer = make()
    x = get_batch()
    for step in range(70):
        if step % 15 == 0:
            with timed("eval"):
                estimate_loss(model)
        with timed("train"):
            for _ in range(2):
                loss, x = model(x).mean(), get_batch()
                loss.backward()
            optimizer.step()


def inline():
    model, optimizer = make()
    for step in range(70):
        with timed("train"):
            x = get_batch()
            descend(optimizer, model(x) + model(x))
        if step % 15 == 14:
            with timed("eval"), torch.inference_mode():
                for _ in range(20):
                    x = get_batch()
                    model(x)


def score(model):
    for batch in DataLoader(DATA, 8):
        with torch.no_grad():
            model(batch)
    time.sleep(0.1)  # Metrics.


def epochs():
    model, optimizer = make()
    for epoch in range(5):
        if epoch:
            with timed("eval"):
                score(model)
        for start in range(16):
            with timed("train"):
                descend(optimizer, model(DATA[start:]) + model(DATA[start:]))


def epochs_with_loaders():
    model, optimizer = make()
    for epoch in range(5):
        if epoch:
            with timed("eval"), torch.no_grad():
                for batch in DataLoader(DATA, 4):
                    model(batch)
        for batch in DataLoader(DATA, 4):
            with timed("train"):
                descend(optimizer, model(batch) + model(batch))


make()  # The first optimizer imports much, so the loops share that.
for line in sys.stdin:
    if os.fork() == 0:
        globals()[line.strip()]()
        finish()
        sys.exit()
    os.wait()
    print("ended", flush=True)
