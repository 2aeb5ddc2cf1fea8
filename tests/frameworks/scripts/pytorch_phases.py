"""The ways in which PyTorch's trainers save and read."""

import importlib
import pickle
import tempfile
import threading
import time

import accelerate
import safetensors.numpy
import torch
import torch.distributed.checkpoint as dcp
import transformers
from safetensors.torch import save_file, save_model
from timed_cases import serve
from torch.distributed.checkpoint.state_dict import get_state_dict
from torch.utils.data import DataLoader, Dataset, IterableDataset, IterDataPipe
from torch.utils.data.datapipes.iter import IterableWrapper

STEPS = 6
WORK = 0.03  # Seconds that stand for the rest of a step.


class Rows(Dataset):
    def __init__(self, seconds=0.0):
        self.seconds = seconds

    def __len__(self):
        return 2 * STEPS

    def __getitem__(self, index):
        time.sleep(self.seconds)
        return {"input_ids": torch.arange(8), "labels": torch.arange(8)}


class Stream(IterableDataset):
    def __init__(self, rows):
        self.rows = rows

    def __iter__(self):
        return (self.rows[index] for index in range(len(self.rows)))


def folder():
    return tempfile.mkdtemp(dir=".")


def make_model():
    model = torch.nn.Sequential(*(torch.nn.Linear(512, 512) for _ in range(4)))
    return model, torch.optim.Adam(model.parameters())


def make_gpt():
    config = transformers.GPT2Config(vocab_size=64, n_embd=64, n_layer=2, n_head=2)
    return transformers.GPT2LMHeadModel(config)


def take_step(model, optimizer):
    model(torch.ones(2, 512)).sum().backward()
    optimizer.step()
    time.sleep(WORK)


def loop(watch, save, model=None, optimizer=None):
    if model is None:
        model, optimizer = make_model()
    take_step(model, optimizer)
    watch.begin()
    for _ in range(STEPS):
        take_step(model, optimizer)
        with watch:
            save(model, optimizer)


def safetensors_torch(watch):
    loop(watch, lambda model, _: save_file(model.state_dict(), "weights.safetensors"))


def safetensors_model(watch):
    loop(watch, lambda model, _: save_model(model, "weights.safetensors"))


def safetensors_numpy(watch):
    arrays = {"weights": torch.ones(2048, 2048).numpy()}
    loop(watch, lambda *_: safetensors.numpy.save_file(arrays, "weights.safetensors"))


def save_pretrained(watch):
    gpt = make_gpt()
    loop(watch, lambda *_: gpt.save_pretrained(folder()))


def accelerator(watch, method):
    runner = accelerate.Accelerator(cpu=True)
    model, optimizer = runner.prepare(*make_model())
    arguments = (model, folder()) if method == "save_model" else (folder(),)
    loop(watch, lambda *_: getattr(runner, method)(*arguments), model, optimizer)


def distributed(watch):
    assert pickle.loads(pickle.dumps(dcp.save)) is dcp.save
    loop(watch, lambda model, _: dcp.save(model.state_dict(), checkpoint_id=folder()))


class SlowWriter(dcp.FileSystemWriter):
    def write_data(self, *arguments):
        time.sleep(4 * WORK)
        return super().write_data(*arguments)


def distributed_async(watch):
    """Each save first waits for the one before, as in PyTorch's recipe."""
    pending = []

    def save(model, optimizer):
        if pending:
            pending.pop().result()
        weights, moments = get_state_dict(model, optimizer)
        state = {"model": weights, "optimizer": moments}
        pending.append(dcp.async_save(state, storage_writer=SlowWriter(folder())))

    loop(watch, save)
    with watch:
        pending.pop().result()


def background_thread(watch):
    class SlowToPickle:
        def __reduce__(self):
            time.sleep(10 * WORK)
            return int, ()

    model, optimizer = make_model()
    saver = threading.Thread(target=torch.save, args=(SlowToPickle(), "state.pt"))
    for _ in range(10):
        take_step(model, optimizer)
    saver.start()
    while saver.is_alive():
        take_step(model, optimizer)


def run_trainer(watch, callback, data, **settings):
    class Work(transformers.TrainerCallback):
        def on_train_begin(self, *_, **__):
            watch.begin()

        def on_step_begin(self, *_, **__):
            time.sleep(WORK)

    arguments = transformers.TrainingArguments(
        folder(), use_cpu=True, per_device_train_batch_size=2, report_to=[], **settings
    )
    transformers.Trainer(
        make_gpt(), arguments, train_dataset=data, callbacks=[callback, Work()]
    ).train()


def trainer(watch, strategy):
    class Saves(transformers.TrainerCallback):
        def on_step_end(self, *_, **__):
            watch.start()

        on_epoch_end = on_step_end

        def on_save(self, *_, **__):
            watch.stop()

    settings = {"save_strategy": strategy, "save_steps": 2, "save_total_limit": 1}
    run_trainer(watch, Saves(), Rows(), num_train_epochs=2, disable_tqdm=True, **settings)


def trainer_input(watch, kind):
    class Waits(transformers.TrainerCallback):
        def on_step_end(self, *_, **__):
            watch.start()

        on_epoch_begin = on_step_end

        def on_step_begin(self, *_, **__):
            watch.stop()

    data = Stream(Rows(2 * WORK)) if kind == "stream" else Rows(2 * WORK)
    settings = {"dataloader_num_workers": int(kind == "workers"), "max_steps": 2 * STEPS}
    run_trainer(watch, Waits(), data, save_strategy="no", disable_tqdm=True, **settings)


def run_lightning(watch, package, loader, callback, save_seconds=0.0, **settings):
    class Module(package.LightningModule):
        def __init__(self):
            super().__init__()
            self.layer = torch.nn.Linear(8, 8)

        def on_train_start(self):
            watch.begin()

        def training_step(self, batch, index):
            time.sleep(WORK)
            return self.layer(batch["input_ids"].float()).sum()

        def on_save_checkpoint(self, checkpoint):
            time.sleep(save_seconds)

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0.01)

    quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
    package.Trainer(accelerator="cpu", callbacks=[callback], **quiet, **settings).fit(
        Module(), loader
    )


def lightning(watch, name):
    """It saves between epochs."""
    package = importlib.import_module(name)

    class Saves(package.callbacks.ModelCheckpoint):
        def on_train_epoch_end(self, *arguments):
            with watch:
                super().on_train_epoch_end(*arguments)

    loader = DataLoader(Rows(), batch_size=2)
    run_lightning(watch, package, loader, Saves(folder()), save_seconds=0.4, max_epochs=4)


def lightning_input(watch, workers):
    package = importlib.import_module("lightning.pytorch")

    class Waits(package.Callback):
        def on_train_batch_end(self, *_):
            watch.start()

        on_train_start = on_train_batch_end

        def on_train_batch_start(self, *_):
            watch.stop()
            time.sleep(2 * WORK)

    loader = DataLoader(Rows(2 * WORK), batch_size=2, num_workers=int(workers))
    run_lightning(watch, package, loader, Waits(), max_epochs=2, enable_checkpointing=False)


def fabric(watch):
    runner = importlib.import_module("lightning.fabric").Fabric(accelerator="cpu")
    loop(watch, lambda model, optimizer: runner.save("state.ckpt", {"a": model, "b": optimizer}))


def read(watch, batches):
    model, optimizer = make_model()
    take_step(model, optimizer)
    watch.begin()
    watch.start()
    for _ in batches:
        watch.stop()
        take_step(model, optimizer)
        watch.start()
    watch.stop()


def accelerator_input(watch, kind):
    data = Stream(Rows(WORK)) if kind == "stream" else Rows(WORK)
    read(watch, accelerate.Accelerator(cpu=True).prepare(DataLoader(data, batch_size=2)))


class Pause(IterDataPipe):
    def __init__(self, source):
        self.source = source

    def __iter__(self):
        for item in self.source:
            time.sleep(WORK)
            yield item


def data_pipe(watch, kind):
    pipe = Pause(IterableWrapper(range(4 * STEPS))).batch(2)
    pipe = pickle.loads(pickle.dumps(pipe))
    if kind == "loader":
        read(watch, DataLoader(pipe, batch_size=None))
        watch.count += 1  # For the loader's start.
    else:
        read(watch, Pause(pipe) if kind == "own" else pipe)


def compiled_loop(watch):
    def add_up(batches):
        total = torch.zeros(2)
        for batch in batches:
            total = total + torch.as_tensor(batch)
        return total

    for batches in (
        DataLoader(range(4), batch_size=2),
        IterableWrapper(range(4)).batch(2).map(list),
    ):
        assert torch.compile(add_up, backend="eager")(batches).tolist() == [2, 4]


if __name__ == "__main__":
    serve(globals())
