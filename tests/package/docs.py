"""Runs the examples of one page of the manual, in order, in a scratch folder, against the installed product.

Usage: docs.py BUILD PAGE

Each sh block gets a new shell, a c block is a whole program, and a page's python blocks share their names.
NEEDS and ELSEWHERE say which blocks are left out, and the output names each. Links are checked too.
"""

import os
import re
import subprocess
import sys
import tempfile
import types
from importlib.util import find_spec
from pathlib import Path

from harness import FENCED, SKIPPED, SOURCE, code_blocks, install, run

NOT_CODE = {"text", "json", "cmake"}

# A block whose first line is a comment such as "Needs a GPU and PyTorch" runs where those are present.
NEEDS = {
    "a GPU": lambda: (
        "LATCHPIPE_REQUIRE_GPU" in os.environ or succeeds("latchpipe photos --device cuda -o /dev/null")
    ),
    "COLMAP": lambda: succeeds("colmap help"),
    "pycolmap": lambda: find_spec("pycolmap"),
    "PyTorch": lambda: find_spec("torch"),
}

# Blocks that work on the checkout, by how they begin, with what runs their commands instead.
ELSEWHERE = {
    "scripts/demo": ".ci/run",
    "cmake -B build ": "scripts/test, and tests/package/installed.py",
    "cpack ": "scripts/check-packages",
    "pip install ": "scripts/check-packages",
    "build-address/tests/fuzz_": ".ci/run, for ten seconds",
    "compute-sanitizer ": "a person with a GPU",
    "bench/quality.py ": "python/tests/test_quality_script.py, on sequences of its own",
}

# At the sample's full size, matching every pair of frames would take minutes.
INPUTS = """
ffmpeg -v error -i "$SAMPLE" -vf scale=iw/2:ih/2 -g 24 -preset ultrafast video.mp4
cp video.mp4 walk.mp4
mkdir -p photos videos/monday videos/tuesday
ffmpeg -v error -i video.mp4 -vf framestep=6 -q 2 photos/%02d.jpg
ffmpeg -v error -i video.mp4 -frames 8 -c copy videos/monday/1.mp4
tee videos/monday/2.mp4 < videos/monday/1.mp4 > videos/tuesday/1.mp4
cp -r ../prefix/share/doc/latchpipe/examples .
"""


def succeeds(command):
    return subprocess.run(command, shell=True, capture_output=True).returncode == 0


def why_left_out(block):
    for beginning, runner in ELSEWHERE.items():
        if block.code.startswith(beginning):
            return f"run by {runner}"
    comment = re.match(r"(?:#|/\*) Needs (.*?)(?: \*/)?\n", block.code)
    lacking = [need for need in comment[1].split(" and ") if not NEEDS[need]()] if comment else []
    return f"needs {' and '.join(lacking)}" if lacking else None


def run_block(page, block, module):
    if block.language == "python":
        exec(compile("\n" * block.line + block.code, SOURCE / page, "exec"), vars(module))
    elif block.language == "c":
        Path("example.c").write_text(f'#line {block.line + 1} "{page}"\n{block.code}')
        run("cc -Wall -Werror example.c $(pkg-config --cflags --libs latchpipe) -lm -o example && ./example")
    else:
        assert block.language == "sh", "a block is sh, c or python, or else one of NOT_CODE"
        run(block.code)


def check_picture():
    size = run("ffprobe -v error -show_entries stream=width,height -of csv=p=0 matches.jpg").stdout
    assert size == b"640,180\n", f"the picture is not of two frames side by side, but {size}"


def run_page(page, blocks):
    run(INPUTS)
    os.environ.update(SLURM_ARRAY_TASK_ID="0", SLURM_ARRAY_TASK_COUNT="2")
    module = sys.modules["__main__"] = types.ModuleType("__main__")  # where pickle looks for a page's classes
    for block in blocks:
        reason = why_left_out(block)
        print(f"{page}:{block.line}: {f'left out, {reason}' if reason else 'running'}", flush=True)
        if not reason:
            run_block(page, block, module)
    if page in ("README.md", "docs/tutorial.md"):
        check_picture()


def skip(reason):
    print(f"Skipped: {reason}.")
    sys.exit(SKIPPED)


def start_again_on_a_cluster():
    """The tests' Ray cluster has a network of its own."""
    if not succeeds("unshare --map-root-user --net ip link set lo up"):
        skip("cannot make a network namespace for Ray")
    command = [
        SOURCE / "python/tests/on_cluster.sh",
        sys.executable,
        "-B",
        __file__,
        *sys.argv[1:],
        "cluster",
    ]
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(subprocess.run(command, cwd=folder).returncode)


def check_links(page, prose):
    for target, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", prose):
        path = (SOURCE / page).parent / target if target else SOURCE / page
        assert path.exists(), f"{page} links to {target}, which does not exist"
        if anchor:
            headings = re.findall(r"^#+ (.*)", FENCED.sub("", path.read_text()), re.MULTILINE)
            anchors = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
            assert anchor in anchors, f"{page} links to {target}#{anchor}, which is no heading"


def main(build, page, on_cluster=False):
    prose = FENCED.sub("", (SOURCE / page).read_text())
    assert not re.search(r"\n\n {4,}\S|```", prose), "an example that is not properly fenced would not be run"
    check_links(page, prose)
    blocks = [block for block in code_blocks(page) if block.language not in NOT_CODE]
    code = "".join(block.code for block in blocks if not block.code.startswith(tuple(ELSEWHERE)))
    if not code:
        return
    if re.search(r"(import|from|-m) latchpipe", code) and not find_spec("latchpipe"):
        skip("the Python package is not installed")
    if re.search(r"(?<![a-z])ray\b", code) and not on_cluster:
        start_again_on_a_cluster()
    with tempfile.TemporaryDirectory() as folder:
        install(build, Path(folder, "prefix"))
        Path(folder, "work").mkdir()
        os.chdir(Path(folder, "work"))
        run_page(page, blocks)


if __name__ == "__main__":
    main(*sys.argv[1:])
