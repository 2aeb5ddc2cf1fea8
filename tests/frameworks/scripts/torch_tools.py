"""PyTorch's tools that read or trace the classes that we hook. We must not change the output."""

import copy
import pickle
import warnings

import torch
from torch import nn

warnings.simplefilter("ignore")
X = torch.ones(4)


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(4, 4), nn.ReLU())

    def forward(self, x):
        with torch.no_grad():
            y = self.layers(x)
        return self.layers(x) + y


@torch.no_grad()
def decorated(x):
    return x + 1


def with_blocks(x, block):
    with torch.set_grad_enabled(False):
        x = x * 2
    with block:
        return decorated(x)


def with_a_break(x):
    with torch.no_grad():
        x = model(x)
        torch._dynamo.graph_break()
        return model(x)


def compile_and_count(function, *arguments, **options):
    graphs = []
    compiled = torch.compile(
        function, backend=lambda graph, _: graphs.append(1) or graph, **options
    )
    results = [compiled(*arguments).sum().item() for _ in range(5)]
    print(len(graphs), results)
    return compiled


torch.manual_seed(0)
model = Net()
for _ in range(5):
    model(X)
print(torch.jit.script(model)(X), torch.jit.trace(model, X)(X))
print(torch.fx.symbolic_trace(model).code)
print(pickle.loads(pickle.dumps(model))(X), copy.deepcopy(model)(X))
print(torch.export.export(model, (X,)).module()(X))
inner = compile_and_count(model, X, fullgraph=True)
compile_and_count(lambda x: inner(x) + 1, X, fullgraph=True)
optimizer = torch.optim.SGD(model.parameters(), 0.1)
for _ in range(2):
    compile_and_count(with_blocks, X, torch.no_grad())
    compile_and_count(with_a_break, X)
    inner(X).sum().backward()
    optimizer.step()
print(
    sum(torch._dynamo.utils.counters["graph_break"].values()),
    torch._dynamo.utils.counters["frames"],
)
