"""The profiler's messages in Google's protobuf library, so that it judges what we write."""

from dataclasses import dataclass

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

SCHEMA = {
    "XSpace": "1 planes *XPlane, 4 hostnames *string",
    "XPlane": "2 name string, 3 lines *XLine, 4 events *Entry, 5 stat_names *Entry, 6 stats *XStat",
    "Entry": "1 key int64, 2 value Metadata",
    "Metadata": "1 id int64, 2 name string",
    "XLine": "1 id int64, 2 name string, 3 timestamp_ns int64, 4 events *XEvent",
    "XEvent": "1 metadata_id int64, 2 offset_ps int64, 3 duration_ps int64, 4 stats *XStat",
    "XStat": "1 metadata_id int64, 2 real double, 3 unsigned uint64, 4 signed int64, 5 text string",
    "ProfileRequest": "1 duration_ms uint64, 3 tools *string, 4 opts ProfileOptions, "
    "5 repository_root string, 6 session_id string, 7 host_name string, 9 emit_xspace bool",
    "ProfileOptions": "2 host_tracer_level uint32, 5 version uint32, 8 start_timestamp_ns uint64, "
    "9 duration_ms uint64, 12 advanced_configuration *Setting",
    "Setting": "1 key string, 2 value SettingValue",
    "SettingValue": "1 text string, 2 flag bool, 3 number int64",
    "ProfileResponse": "6 tool_data *ToolData, 7 empty_trace bool, 8 xspace bytes, 1000 ours bytes",
    "ToolData": "1 name string, 2 data bytes",
    "TerminateRequest": "1 session_id string",
    "MonitorResponse": "1 data string, 10 result MonitorResult",
    "MonitorResult": "4 mean_ms double, 5 least_ms double, 6 most_ms double",
}


def build_classes():
    kinds = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="profiler.proto", package="p")
    for name, fields in SCHEMA.items():
        message = file.message_type.add(name=name)
        for number, field_name, kind in map(str.split, fields.split(", ")):
            label = kinds.LABEL_REPEATED if kind.startswith("*") else kinds.LABEL_OPTIONAL
            field = message.field.add(name=field_name, number=int(number), label=label)
            kind = kind.lstrip("*")
            if kind in SCHEMA:
                field.type, field.type_name = kinds.TYPE_MESSAGE, f".p.{kind}"
            else:
                field.type = getattr(kinds, f"TYPE_{kind.upper()}")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    find = pool.FindMessageTypeByName
    return {name: message_factory.GetMessageClass(find(f"p.{name}")) for name in SCHEMA}


MESSAGES = build_classes()


@dataclass
class Event:
    name: str
    line: str
    start_ps: int
    duration_ps: int
    stats: dict

    @property
    def end_ps(self):
        return self.start_ps + self.duration_ps


def read_stats(stats, names):
    return {names[stat.metadata_id]: stat.ListFields()[-1][1] for stat in stats}


class Trace:
    """An XSpace's events, and the stats of its planes."""

    def __init__(self, data):
        self.events, self.stats = [], {}
        for plane in MESSAGES["XSpace"].FromString(data).planes:
            names = {entry.key: entry.value.name for entry in plane.events}
            stat_names = {entry.key: entry.value.name for entry in plane.stat_names}
            self.stats.update(read_stats(plane.stats, stat_names))
            for line in plane.lines:
                self.events += [
                    Event(
                        names[event.metadata_id],
                        line.name,
                        line.timestamp_ns * 1000 + event.offset_ps,
                        event.duration_ps,
                        read_stats(event.stats, stat_names),
                    )
                    for event in line.events
                ]

    def named(self, name):
        return [event for event in self.events if event.name == name]

    @property
    def steps(self):
        return [event for event in self.events if "step_num" in event.stats]
