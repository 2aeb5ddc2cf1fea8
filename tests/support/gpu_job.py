"""Simulates a host that feeds a GPU, and writes what PyTorch's profiler would. Times are µs."""

from traces import span, write_chrome

GEMM = "nvjet_sm90_tst_256x128_64x4_1x2_h_bz_coopA_NNT"
LOADER = "enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__"


class Job:
    """`step(job, number)` calls the methods. `dispatch` is the host's time for an op."""

    def __init__(self, step, steps=12, dispatch=10):
        self.now, self.dispatch = 0, dispatch
        self.free = {7: 0}
        self.entries, done = [], []
        for number in range(steps):
            start = self.now
            step(self, number)
            self._add(f"ProfilerStep#{number}", start, "user_annotation")
            done.append(max(self.now, *self.free.values()))
        self.pace_ms = (done[-1] - done[0]) / (steps - 1) / 1000

    def _add(self, name, start, category, **args):
        self.entries.append(span(name, start, self.now - start, category, **args))

    def _enqueue(self, call, name, category, duration, stream=7, after=0):
        start, correlation = self.now, len(self.entries) + 1
        self.now += self.dispatch / 4
        begin = max(self.now + 2, self.free.get(stream, 0) + 1, after + 1)
        self.free[stream] = begin + duration
        self.entries.append(
            span(name, begin, duration, category, 0, stream, correlation=correlation)
        )
        if "Pageable" in name:
            self.now = self.free[stream] + 2
        self._add(call, start, "cuda_runtime", correlation=correlation)

    def kernel(self, duration, name=GEMM, op="aten::mm", stream=7, after_stream=None):
        start = self.now
        self.now += self.dispatch / 2
        after = self.free.get(after_stream, 0)
        self._enqueue("cudaLaunchKernel", name, "kernel", duration, stream, after)
        self.now += self.dispatch / 4
        self._add(op, start, "cpu_op")

    def kernels(self, count, duration, name=GEMM):
        for _ in range(count):
            self.kernel(duration, name)

    def copy(self, duration, name="Memcpy HtoD (Pageable -> Device)", stream=7):
        self._enqueue("cudaMemcpyAsync", name, "gpu_memcpy", duration, stream)

    def call(self, name, duration=5, waits=True):
        start = self.now
        self.now = max(self.now, *self.free.values() if waits else [0]) + duration
        self._add(name, start, "cuda_runtime")

    def sync(self):
        self.call("cudaStreamSynchronize")

    def scope(self, name, duration):
        start = self.now
        self.now += duration
        if name and duration:
            self._add(name, start, "user_annotation")

    def write(self, path="job.pt.trace.json", model="NVIDIA H100", **top):
        return write_chrome(path, self.entries, deviceProperties=[{"id": 0, "name": model}], **top)
