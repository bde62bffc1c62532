"""A machine's faults as users meet them. A run must fail, keep the earlier output and be resumable."""

import signal
import subprocess
import time
import unittest
from pathlib import Path

from harness import ScratchTest, run

OPTIONS = "--device cpu --threads 2 --max-keypoints 50 --max-size 320 -q"
MEBIBYTE = 1 << 20


def run_limited(limit, arguments):
    return subprocess.run(["prlimit", limit, "latchpipe", *arguments.split()], capture_output=True, text=True)


class RealFaults(ScratchTest):
    def prepare(self, source, output):
        """Returns the clean output's bytes, and leaves an earlier one of other options."""
        run(f"latchpipe {source} -o clean.bin {OPTIONS}")
        run(f"mkdir -p out && latchpipe {source} -o {output} {OPTIONS} --every 5")
        return Path("clean.bin").read_bytes()

    def check_limits(self, limits, arguments, output, again, cause):
        """Raises the limit until the run succeeds. Each run starts from the earlier output."""
        output = Path(output)
        clean, earlier, failures = self.prepare("a.mp4", output), output.read_bytes(), 0
        for limit in limits:
            result = run_limited(limit, arguments)
            if result.returncode == 0:
                break
            self.assertEqual(result.returncode, 1, f"{limit}: {result.stderr}")
            self.assertRegex(result.stderr, rf"\Alatchpipe: .*({cause}).*\n\Z")
            self.assertEqual(output.read_bytes(), earlier, limit)
            run(f"latchpipe {arguments} {again}")
            self.assertEqual(output.read_bytes(), clean, limit)
            output.write_bytes(earlier)
            failures += 1
        self.assertEqual(output.read_bytes(), clean)
        self.assertGreater(failures, 0)

    def check_memory(self, arguments, output, again):
        run("ffmpeg -v error -i $SAMPLE -frames:v 10 -s 1920x1080 -c:v libx264 -preset ultrafast -g 5 a.mp4")
        short, enough = 0, 4096  # MiB, for the libraries to load
        while enough - short > 8:
            middle = (short + enough) // 2
            starts = run_limited(f"--as={middle * MEBIBYTE}", "--version").returncode == 0
            short, enough = (short, middle) if starts else (middle, enough)
        limits = (f"--as={(enough + 3 * step**2) * MEBIBYTE}" for step in range(1, 30))
        self.check_limits(limits, arguments, output, again, "memory|a thread")

    def test_short_memory(self):
        self.check_memory(f"a.mp4 -o out/a.bin {OPTIONS}", "out/a.bin", "--resume")

    def test_short_memory_in_a_batch(self):
        self.check_memory(f"batch a.mp4 -o out {OPTIONS}", "out/a.mp4.bin", "")

    def check_descriptors(self, arguments, output, again):
        run("ffmpeg -v error -i $SAMPLE -frames:v 10 -c copy a.mp4")
        limits = (f"--nofile={count}" for count in range(4, 20))
        self.check_limits(limits, arguments, output, again, "Too many open files")

    def test_few_descriptors(self):
        self.check_descriptors(f"a.mp4 -o out/a.bin {OPTIONS}", "out/a.bin", "--resume")

    def test_few_descriptors_in_a_batch(self):
        self.check_descriptors(f"batch a.mp4 -o out {OPTIONS}", "out/a.mp4.bin", "")

    def test_a_folder_that_vanishes(self):
        run("mkdir card && ffmpeg -v error -i $SAMPLE -frames:v 1 -s 640x480 card/0.png")
        for number in range(1, 400):
            Path(f"card/{number}.png").hardlink_to("card/0.png")
        output, partial, arguments = (
            Path("out/a.bin"),
            Path("out/a.bin.partial"),
            f"card -o out/a.bin {OPTIONS}",
        )
        clean, earlier = self.prepare("card", output), output.read_bytes()
        with subprocess.Popen(["latchpipe", *arguments.split()], stderr=subprocess.PIPE, text=True) as job:
            # Paused between looks, the job has little chance to finish unseen.
            while not partial.exists() or partial.stat().st_size < len(clean) // 20:
                self.assertIsNone(job.poll())
                job.send_signal(signal.SIGCONT)
                time.sleep(0.002)
                job.send_signal(signal.SIGSTOP)
            Path("card").rename("pulled")
            job.send_signal(signal.SIGCONT)
            self.assertRegex(job.stderr.read(), r"\Alatchpipe: card/.*No such file.*--resume.*\n\Z")
        self.assertEqual((job.returncode, output.read_bytes()), (1, earlier))
        Path("pulled").rename("card")
        run(f"latchpipe {arguments} --resume")
        self.assertEqual(output.read_bytes(), clean)


unittest.main()
