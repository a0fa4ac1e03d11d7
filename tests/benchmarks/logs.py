"""Reading a 500 MB Claude Code log and logs of short lines, beside `json.loads` on each line."""

import json
import random
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path

from timing import texts
from transcripts import logs

from thoughtline.transcripts import observations

MB = 1_000_000
SHORT_LINES = {"Gemini CLI session": logs.gemini_session_lines, "Bare messages": logs.anthropic}
# Linux's own figure: `ru_maxrss` would count the memory of the process that started this one.
PEAK = """
import sys
from thoughtline.transcripts import observations
for _ in observations(sys.argv[1]): pass
print(open("/proc/self/status").read().partition("VmHWM:")[2].split()[0])
"""


def write_log(path, size, longest):
    """Lines with the fields that Claude Code writes. Returns how many results it holds."""
    draw, count = random.Random(0), 0
    source = texts(1, longest)[0].replace("because ", '"because"\n')

    def line(message, **more):
        parent, own = (str(uuid.UUID(int=draw.getrandbits(128))) for _ in range(2))
        fields = {"parentUuid": parent, "isSidechain": False, "userType": "external"}
        fields |= {"cwd": "/srv/shop", "sessionId": "s", "version": "2.1.49", "gitBranch": "main"}
        fields |= {"type": message["role"], "message": message, "uuid": own}
        return json.dumps(fields | {"timestamp": "2026-01-01T00:00:00.000Z"} | more) + "\n"

    with path.open("w", encoding="utf-8") as out:
        while size > 0:
            id, output = f"toolu_{draw.getrandbits(96):024x}", source[: draw.randrange(longest)]
            use = {"type": "tool_use", "id": id, "name": "Bash", "input": {"command": f"t {count}"}}
            usage = {"input_tokens": 3, "cache_read_input_tokens": count, "output_tokens": 90}
            call = {"model": "m", "id": f"msg_{count}", "type": "message", "role": "assistant"}
            call |= {"content": [use], "stop_reason": None, "usage": usage}
            result = {"tool_use_id": id, "type": "tool_result", "content": output}
            printed = {"stdout": output, "stderr": "", "interrupted": False}
            size -= out.write(line(call))
            size -= out.write(line({"role": "user", "content": [result]}, toolUseResult=printed))
            count += 1
    return count


def generated_run(count, longest):
    draw, source = random.Random(0), texts(1, longest)[0].replace("because ", '"because"\n')
    ids = (f"call_{draw.getrandbits(96):024x}" for _ in range(count))
    return [
        [logs.Use(id, "bash", {"command": id}, source[: draw.randrange(longest)])] for id in ids
    ]


def cpu_seconds(path, count, rounds):
    """Ours and the floor's, each the best of interleaved rounds."""

    def ours():
        assert sum(1 for _ in observations(path)) == count

    def floor():
        with path.open(encoding="utf-8") as file:
            for line in file:
                json.loads(line)

    def timed(work):
        start = time.process_time()
        work()
        return time.process_time() - start

    times = [(timed(ours), timed(floor)) for _ in range(rounds)]
    return [min(column) for column in zip(*times, strict=True)]


def rows():
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "log.jsonl")
        for longest in (8000, 200):
            what = f"500 MB log, results of up to {longest:,} characters"
            tenth, _ = cpu_seconds(path, write_log(path, 50 * MB, longest), rounds=3)
            ours, floor = cpu_seconds(path, write_log(path, 500 * MB, longest), rounds=2)
            yield what, ours, "`json.loads` on each line", floor, "s", 3
            yield what, ours, "ten times 50 MB", 10 * tenth, "s", 1.5
            if sys.platform == "linux":
                peak = int(subprocess.check_output([sys.executable, "-c", PEAK, path])) * 1024 / MB
                yield f"{what}, peak memory", peak, "the limit", 100, "MB", 1
        for what, format in SHORT_LINES.items():
            for longest in (8000, 200):
                run = generated_run(20_000, longest)
                ours, floor = cpu_seconds(logs.write(path, format(run)), len(run), rounds=3)
                title = f"{what}, results of up to {longest:,} characters"
                yield title, ours, "`json.loads` on each line", floor, "s", 3
