"""Makes every call of the API about one process, and prints how each ended.

Usage: client.py SOCKET PID, with the generated modules on the path.
"""

import sys
from collections.abc import Callable

import grpc
from proto import profile_pb2, service_pb2, service_pb2_grpc


def main() -> None:
    pid = int(sys.argv[2])
    channel = grpc.insecure_channel("unix:" + sys.argv[1], [("grpc.enable_http_proxy", 0)])
    stub = service_pb2_grpc.ProfilerStub(channel)
    about = {"filter": {"pids": [pid]}}

    def fetch() -> str:
        profile = profile_pb2.Profile()
        for response in stub.Fetch(service_pb2.FetchRequest(**about)):
            profile.MergeFrom(response.part)
        return " ".join(function.name for function in profile.functions)

    def listed() -> str:
        targets = stub.GetStatus(service_pb2.GetStatusRequest()).targets
        return "listed" if any(target.pid == pid for target in targets) else "unlisted"

    calls: dict[str, Callable[[], object]] = {
        "GetStatus": listed,
        "Fetch": fetch,
        "Watch": lambda: next(stub.Watch(service_pb2.WatchRequest(fetch=about))).complete,
        "GetStacks": lambda: stub.GetStacks(service_pb2.GetStacksRequest(pids=[pid])).ByteSize(),
        "Attach": lambda: stub.Attach(service_pb2.AttachRequest(pid=pid)).already_attached,
        "Set": lambda: stub.Set(service_pb2.SetRequest(depth=100)).settings.depth,
        "Detach": lambda: stub.Detach(service_pb2.DetachRequest(pid=pid)),
        "Clear": lambda: stub.Clear(service_pb2.ClearRequest()).samples_dropped,
    }
    # A call that is added to the API and not here fails, rather than going untested.
    methods = service_pb2.DESCRIPTOR.services_by_name["Profiler"].methods_by_name
    assert set(calls) == set(methods), set(methods) - set(calls)
    for name, call in calls.items():
        try:
            print(name, "OK", call())
        except grpc.RpcError as error:
            print(name, error.code().name)


main()
