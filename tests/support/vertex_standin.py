"""A stand-in for Vertex AI. Google's own message types parse every request and build every reply,
so a field that their schema lacks is refused. Jobs run as local processes."""

import itertools
import json
import re
from contextlib import ExitStack

from google.cloud.aiplatform_v1 import types
from google.longrunning.operations_pb2 import Operation
from google.protobuf import json_format
from google.protobuf.empty_pb2 import Empty
from harness import background, free_port
from standin import Refusal, Reply, StandIn

PROJECT_NUMBER = "123456"
BLOB_PREFIX = "tenant/blobs"
JobState = types.JobState

# For each collection: its resource, the name that Google's requests use, and the list's reply.
COLLECTIONS = {
    "tensorboards": (types.Tensorboard, "Tensorboard", "Tensorboards"),
    "experiments": (types.TensorboardExperiment, "TensorboardExperiment", "TensorboardExperiments"),
    "runs": (types.TensorboardRun, "TensorboardRun", "TensorboardRuns"),
    "timeSeries": (types.TensorboardTimeSeries, "TensorboardTimeSeries", "TensorboardTimeSeries"),
    "customJobs": (types.CustomJob, "CustomJob", "CustomJobs"),
}


def parse(kind, fields):
    try:
        return kind.wrap(json_format.ParseDict(fields, kind.pb()()))
    except json_format.ParseError as error:
        raise Refusal(400, str(error), "INVALID_ARGUMENT") from error


def lower_first(name):
    return name[0].lower() + name[1:]


class Vertex(StandIn):
    def __init__(self, tokens):
        super().__init__()
        self.tokens = tokens
        self.resources = {}
        self.operations = {}
        self.points = {}  # By series, then by step.
        self.ids = itertools.count(1001)
        self.enums_as_numbers = False
        self.processes = {}  # By job.
        self.cleanups = {}
        self.chief_url = None

    def __exit__(self, *exception):
        for cleanup in self.cleanups.values():
            cleanup.close()
        super().__exit__(*exception)

    def named(self, collection):
        found = list(self.resources.items())
        return [resource for name, resource in found if name.split("/")[-2] == collection]

    def profiles(self):
        """For each (run, capture): the folder where Google's uploader puts blobs, and their ids."""
        found = {}
        for name, points in list(self.points.items()):
            board, experiment, run, series = name.split("/")[5::2]
            folder = f"{BLOB_PREFIX}/tensorboard-{board}/{experiment}/{run}/{series}/"
            resource = self.resources[name]
            assert (resource.plugin_name, list(points)) == ("profile", [0])
            found[run, resource.display_name] = folder, [b.id for b in points[0].blobs.values]
        return found

    def get(self, name):
        if name not in self.resources:
            raise Refusal(404, f"{name} is not found", "NOT_FOUND")
        return self.resources[name]

    def start_operation(self, parent, result):
        name = f"{parent}/operations/{next(self.ids)}"
        finished = Operation(name=name, done=True)
        finished.response.Pack(result)
        self.operations[name] = [Operation(name=name), finished]
        return Operation(name=name)

    def create(self, parent, collection, request):
        _, singular, _ = COLLECTIONS[collection]
        key = lower_first(singular)
        fields = {"parent": parent, key: json.loads(request.body), **request.query}
        message = parse(getattr(types, f"Create{singular}Request"), fields)
        resource = getattr(message, re.sub("[A-Z]", lambda m: "_" + m[0].lower(), key))
        chosen = collection in ("experiments", "runs")
        new_id = request.query.get(f"{key}Id", "") if chosen else str(next(self.ids))
        name = f"{parent}/{collection}/{new_id}"
        if not re.fullmatch("[a-z0-9-]{1,128}", new_id):
            raise Refusal(400, f"bad id {new_id}", "INVALID_ARGUMENT")
        if not resource.display_name and collection != "experiments":
            raise Refusal(400, "display_name is required", "INVALID_ARGUMENT")
        if name in self.resources:
            raise Refusal(409, "that id is taken", "ALREADY_EXISTS")
        siblings = [r for r in self.named(collection) if r.name.startswith(parent + "/")]
        if collection in ("runs", "timeSeries"):
            self.get(parent)
            if resource.display_name in [each.display_name for each in siblings]:
                raise Refusal(400, "that display name already exists", "INVALID_ARGUMENT")
        resource.name = name
        if collection == "customJobs":
            self.check_job(resource)
        self.resources[name] = resource
        if collection == "tensorboards":
            resource.blob_storage_path_prefix = BLOB_PREFIX
            return self.start_operation(name, types.Tensorboard.pb(resource))
        return resource

    def list(self, parent, collection, query):
        _, _, plural = COLLECTIONS[collection]
        wanted = parse(getattr(types, f"List{plural}Request"), {"parent": parent, **query})
        found = [r for r in self.named(collection) if r.name.startswith(parent + "/")]
        if match := re.fullmatch(r'display_name = "(.*)"', wanted.filter):
            found = [each for each in found if each.display_name == match[1]]
        elif wanted.filter:
            label, value = re.fullmatch(r"labels\.([\w-]+)=([\w-]+)", wanted.filter).groups()
            found = [each for each in found if each.labels.get(label) == value]
        first = int(wanted.page_token or 0)
        page = [json_format.MessageToDict(type(r).pb(r)) for r in found[first : first + 1]]
        token = str(first + 1) if first + 1 < len(found) else ""
        fields = {lower_first(plural): page, "nextPageToken": token}
        return parse(getattr(types, f"List{plural}Response"), fields)

    def write(self, run, request):
        fields = {"tensorboardRun": run, **json.loads(request.body)}
        for data in parse(types.WriteTensorboardRunDataRequest, fields).time_series_data:
            series = self.get(f"{run}/timeSeries/{data.tensorboard_time_series_id}")
            blobs = types.TensorboardTimeSeries.ValueType.BLOB_SEQUENCE
            if not data.value_type == series.value_type == blobs:
                raise Refusal(400, "the wrong value type", "INVALID_ARGUMENT")
            self.points.setdefault(series.name, {}).update({p.step: p for p in data.values})
        return types.WriteTensorboardRunDataResponse()

    def check_job(self, job):
        spec = job.job_spec
        if spec.worker_pool_specs[0].replica_count != 1:
            raise Refusal(400, "the first pool has one replica", "INVALID_ARGUMENT")
        if spec.tensorboard:
            self.get(spec.tensorboard)
        job.state = JobState.JOB_STATE_PENDING

    def start_job(self, job):
        """Each replica gets a loopback address of its own. This machine is the image."""
        spec = job.job_spec
        addresses = (f"127.0.0.{n}:{free_port()}" for n in itertools.count(1))
        pools = {
            f"workerpool{number}": [next(addresses) for _ in range(pool.replica_count)]
            for number, pool in enumerate(spec.worker_pool_specs)
        }
        common = {"CLOUD_ML_JOB_ID": job.name.split("/")[-1], "CLOUD_ML_PROJECT_ID": PROJECT_NUMBER}
        if spec.tensorboard:
            common |= {
                "AIP_TENSORBOARD_LOG_DIR": f"{spec.base_output_directory.output_uri_prefix}/logs/",
                "AIP_TENSORBOARD_RESOURCE_NAME": spec.tensorboard,
                "AIP_TENSORBOARD_API_URI": "vertex.invalid",
                "AIP_TF_PROFILER_PORT": free_port(),
                "AIP_HTTP_HANDLER_PORT": free_port(),
            }
            self.chief_url = f"http://127.0.0.1:{common['AIP_HTTP_HANDLER_PORT']}"
        cleanup = self.cleanups[job.name] = ExitStack()
        self.processes[job.name] = []
        for (kind, hosts), pool in zip(pools.items(), spec.worker_pool_specs, strict=True):
            container = pool.container_spec
            for index in range(len(hosts)):
                task = {"type": kind, "index": index}
                env = common | {each.name: each.value for each in container.env}
                env["CLUSTER_SPEC"] = json.dumps(
                    {"cluster": pools, "environment": "cloud", "task": task}
                )
                replica = background([*container.command, *container.args], env)
                self.processes[job.name].append(cleanup.enter_context(replica))

    def advance_job(self, job):
        """A job moves on when it is looked at."""
        if job.state == JobState.JOB_STATE_PENDING:
            self.start_job(job)
            job.state = JobState.JOB_STATE_RUNNING
        elif job.state == JobState.JOB_STATE_CANCELLING:
            self.cleanups.pop(job.name, ExitStack()).close()
            job.state = JobState.JOB_STATE_CANCELLED
        elif job.state == JobState.JOB_STATE_RUNNING:
            codes = [process.poll() for process in self.processes[job.name]]
            if any(codes):
                job.state = JobState.JOB_STATE_FAILED
                job.error = {
                    "code": 3,
                    "message": f"a replica exited with {max(filter(None, codes))}",
                }
            elif None not in codes:
                job.state = JobState.JOB_STATE_SUCCEEDED

    def route(self, request):
        path, _, verb = request.path.removeprefix("/v1/").partition(":")
        name = re.sub("^projects/[^/]+", f"projects/{PROJECT_NUMBER}", path)
        parent, _, last = name.rpartition("/")
        if name in self.operations:
            states = self.operations[name]
            return states.pop(0) if len(states) > 1 else states[0]
        if last in COLLECTIONS and request.method == "POST":
            return self.create(parent, last, request)
        if last in COLLECTIONS:
            return self.list(parent, last, request.query)
        resource = self.get(name)
        if (request.method, verb) == ("POST", "write"):
            return self.write(name, request)
        if (request.method, verb) == ("POST", "cancel"):
            parse(types.CancelCustomJobRequest, {"name": name, **json.loads(request.body)})
            resource.state = JobState.JOB_STATE_CANCELLING
            return Empty()
        singular = COLLECTIONS[parent.split("/")[-1]][1]
        action = {"GET": "Get", "DELETE": "Delete"}[request.method]
        parse(getattr(types, f"{action}{singular}Request"), {"name": name, **request.query})
        if request.method == "DELETE":
            self.resources = {
                n: r for n, r in self.resources.items() if not f"{n}/".startswith(f"{name}/")
            }
            return self.start_operation(parent.rpartition("/")[0], Empty())
        if singular == "CustomJob":
            self.advance_job(resource)
        return resource

    def handle(self, request):
        self.tokens.check(request)
        message = self.route(request)
        raw = type(message).pb(message) if hasattr(type(message), "pb") else message
        return Reply(json_format.MessageToDict(raw, use_integers_for_enums=self.enums_as_numbers))
