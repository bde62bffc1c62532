"""`latchpipe reconstruct` finds the path of the camera that rendered the sample video, and so does Python's.

Usage: reconstruction.py colmap|pycolmap RENDER_SAMPLE
"""

import importlib.util
import json
import shutil
import sqlite3
import sys
import unittest
from contextlib import closing
from pathlib import Path

import numpy as np
from harness import SAMPLE, SKIPPED, ScratchTest, run

KEYFRAMES = 12
SMALL = "scale=320:180"
MASK = "color=white:320x180,drawbox=w=40:h=180:c=black:t=fill"
VERTEX = np.dtype([("position", "<f4", 3), ("colour", "u1", 3)])


def make_photos(folder, step=9, filters=SMALL, ending="jpg"):
    run(f"mkdir -p '{folder}'")
    run(
        f"ffmpeg -v error -i $SAMPLE -vf framestep={step},{filters} -vsync 0 -q 2 '{folder}/view %d.{ending}'"
    )


def mock_colmap(name, script):
    """A program that gives COLMAP's help, and otherwise runs the script."""
    Path(name).write_text(f'#!/bin/sh\ncase $2 in --help) exec colmap "$@" ;; esac\n{script}\n')
    Path(name).chmod(0o755)


def image_names(project):
    with closing(sqlite3.connect(f"{project}/database.db")) as database:
        return [name for (name,) in database.execute("SELECT name FROM images ORDER BY image_id")]


def times_of_steps(project):
    """When each step's result was last made."""
    return {path.stem: path.stat().st_mtime_ns for path in Path(project, ".latchpipe").glob("*.done")}


def steps_redone(project, command):
    before = times_of_steps(project)
    run(command)
    return {step for step, time in times_of_steps(project).items() if time != before.get(step)}


def read_transforms(project):
    transforms = json.loads(Path(project, "transforms.json").read_text())
    data = Path(project, transforms["ply_file_path"]).read_bytes().split(b"end_header\n", 1)[1]
    return transforms, np.frombuffer(data, VERTEX)


def error_after_alignment(found, true):
    found, true = found - found.mean(0), true - true.mean(0)
    left, _, right = np.linalg.svd(found.T @ true)
    left[:, 2] *= np.linalg.det(left @ right)
    turned = found @ left @ right
    return np.linalg.norm(turned * (turned * true).sum() / (turned**2).sum() - true, axis=1).max()


class Reconstruction(ScratchTest):
    def check_model_of_the_sample(self, project):
        transforms, points = read_transforms(project)
        frames = transforms["frames"]
        self.assertEqual(len(frames), KEYFRAMES)
        path = np.loadtxt(run(f"'{render_sample}' path").stdout.decode().splitlines())
        true = path[[int(Path(frame["file_path"]).stem) for frame in frames]]
        poses = np.array([frame["transform_matrix"] for frame in frames])
        self.assertGreater(np.ptp(true[:, 1]), 5)  # metres of the path's 7
        self.assertLess(error_after_alignment(poses[:, :3, 3], true[:, 1:4]), 0.02)
        self.assertAlmostEqual(transforms["fl_x"] / true[0, 4], 1, delta=0.01)
        self.assertGreater(len(points), 1000)
        self.check_colours(project)
        self.assertIn(f"{KEYFRAMES} of {KEYFRAMES}", Path(project, "report.txt").read_text())
        self.assertTrue(
            Path(project, "sparse/0/points3D.bin").exists() and Path(project, "model.png").exists()
        )

    def check_colours(self, project):
        """By nerfstudio's conventions, the points fall on pixels of their own colour."""
        transforms, points = read_transforms(project)
        frame = transforms | transforms["frames"][len(transforms["frames"]) // 2]
        data = run(f'ffmpeg -v error -i "{project}/{frame["file_path"]}" -pix_fmt rgb24 -f rawvideo -').stdout
        picture = np.frombuffer(data, np.uint8).reshape(frame["h"], frame["w"], 3).astype(int)
        pose = np.array(frame["transform_matrix"])
        right, up, back = ((points["position"] - pose[:3, 3]) @ pose[:3, :3]).T
        x, y = frame["cx"] - frame["fl_x"] * right / back, frame["cy"] + frame["fl_y"] * up / back
        seen = (back < 0) & (x >= 0) & (x < frame["w"]) & (y >= 0) & (y < frame["h"])
        self.assertGreater(seen.mean(), 0.3)
        self.assertLess(
            np.median(abs(picture[y[seen].astype(int), x[seen].astype(int)] - points["colour"][seen])), 12
        )

    def check_undistorted_masks(self, project):
        """Their left eighth is black."""
        transforms = read_transforms(f"{project}/undistorted")[0]
        for frame in transforms["frames"][0], transforms["frames"][-1]:
            frame = transforms | frame
            path = f"{project}/undistorted/{frame['mask_path']}"
            data = run(f"ffmpeg -v error -i '{path}' -pix_fmt gray -f rawvideo -").stdout
            mask = np.frombuffer(data, np.uint8).reshape(frame["h"], frame["w"])
            self.assertEqual(set(mask.flat), {0, 255})
            self.assertAlmostEqual(mask[frame["h"] // 2].argmax() / frame["w"], 1 / 8, delta=0.02)

    def colmap_video(self):
        run(f'latchpipe reconstruct $SAMPLE -o "it\'s here" --keyframes {KEYFRAMES} --undistort')
        self.check_model_of_the_sample("it's here")
        self.check_colours("it's here/undistorted")

    def colmap_masks_and_pictures_of_another_size(self):
        make_photos("a", 18)
        run(f"ffmpeg -v error -ss 0.4 -i $SAMPLE -vf {SMALL},framestep=18 -frames:v 4 b.mp4")
        run("mkdir -p masks/a masks/b")
        for name in "a/view %d.png", "b/%d.png":
            run(f"ffmpeg -v error -f lavfi -i {MASK} -frames:v 5 -start_number 0 'masks/{name}'")
        command = "latchpipe reconstruct a b.mp4 -o out --masks masks --image-size 240 --image-format png"
        run(f"{command} --undistort")
        self.check_undistorted_masks("out")
        frames = read_transforms("out")[0]["frames"]
        self.assertEqual([(frame["w"], frame["file_path"][-4:]) for frame in frames], [(240, ".png")] * 8)
        self.assertTrue(all(Path("out", frame["mask_path"]).exists() for frame in frames))
        self.check_colours("out")
        self.assertEqual(steps_redone("out", f"{command} --cameras one --no-mapper"), {"database.db"})
        self.assertEqual(list(Path("out/sparse").iterdir()), [])

    def colmap_the_users_own_images_and_masks(self):
        make_photos("images", 18)
        make_photos("masks", 18, f"{SMALL},drawbox=c=white:t=fill,drawbox=w=40:c=black:t=fill", "png")
        run("latchpipe reconstruct images --masks masks -o . --undistort")
        self.assertEqual(read_transforms(".")[0]["frames"][0]["mask_path"], "masks/view 1.png")
        self.check_undistorted_masks(".")

    def colmap_the_separate_commands(self):
        make_photos("photos")
        run("latchpipe photos -o a.bin; latchpipe match a.bin -o a.matches")
        run(run("latchpipe export a.bin --format colmap --matches a.matches -o walk").stdout.decode())
        self.assertEqual(Path("walk/sparse/0/images.bin").read_bytes()[0], 8)
        self.assertIn(
            b"walk/sparse/0/cameras.bin: is not as", run("latchpipe reconstruct photos -o walk", 1).stderr
        )

    def colmap_any_mix_of_inputs(self):
        make_photos("in/day/a", 24)
        make_photos("in/day/b", 30)
        run(f"ffmpeg -v error -i $SAMPLE -vf {SMALL} -frames:v 3 in/day.mp4; cp in/day.mp4 in/day/b")
        run("ffmpeg -v error -i in/day.mp4 -map 0 -map 0 -c copy two.mp4")
        command = (
            "latchpipe reconstruct in/day in/day/a in/day.mp4 two.mp4 ./two.mp4 -o in/day/out --no-mapper"
        )
        run(command)
        stills = [f"day/{folder}/view {i}.jpg" for folder in "ab" for i in (1, 2, 3)]
        videos = "day-2", "day-3", "two-stream0", "two-stream1"
        self.assertEqual(
            image_names("in/day/out"), stills + [f"{v}/00000{i}.jpg" for v in videos for i in range(3)]
        )
        self.assertEqual(steps_redone("in/day/out", command), set())

    def colmap_a_second_run_redoes_what_has_changed(self):
        make_photos("images")
        mock_colmap("broken", "echo No room; exit 1")
        command, mapping = "latchpipe reconstruct images -o out", {"mapper", "points"}
        failure = run(f"{command} --colmap ./broken", 1)
        self.assertIn(b"mapper failed: No room", failure.stderr)
        Path("out/notes.txt").write_text("mine")
        self.assertEqual(steps_redone("out", command), mapping)
        self.assertEqual(steps_redone("out", f"rm out/transforms.json; {command}"), set())
        self.assertEqual(steps_redone("out", f"rm out/images/*1.jpg; {command}"), {"database.db"})
        self.assertIn(b"original is no longer", run(f"rm images/*8.jpg; {command}", 1).stderr)
        self.assertEqual(len(read_transforms("out")[0]["frames"]), 8)
        run(f"rm out/images/*8.jpg; {command}")
        self.assertEqual(len(read_transforms("out")[0]["frames"]), 7)

        Path("out/transforms.json").write_text("edited")
        self.assertIn(b"transforms.json: is not as", run(command, 1).stderr)
        self.assertEqual(Path("out/transforms.json").read_text(), "edited")
        run(f"{command} --force")
        self.assertEqual(len(read_transforms("out")[0]["frames"]), 7)
        self.assertEqual(Path("out/notes.txt").read_text(), "mine")

    def colmap_what_it_writes_into_images_never_becomes_input(self):
        make_photos("out/images/a", 24)
        make_photos("out/images/b", 36)
        command = "latchpipe reconstruct out/images -o out --no-mapper --image-format png"
        run(command)
        names = image_names("out")
        self.assertEqual(steps_redone("out", command), set())
        run(command.replace("out/images", "out/images/*/*"))
        self.assertEqual(image_names("out"), names)
        run("mkdir -p film/images; cp $SAMPLE film/images")
        self.assertIn(b"no video", run("latchpipe reconstruct film/images -o film", 2).stderr)

    def colmap_a_stop_ends_the_mapper(self):
        make_photos("photos", 24)
        mock_colmap("slow", "echo $$ > id; kill $PPID; exec sleep 600")
        result = run("latchpipe reconstruct photos -o out --colmap ./slow || exit", 128 + 15)
        self.assertIn(b"goes on", result.stderr)
        self.assertFalse(Path("/proc", Path("id").read_text().strip()).exists())

    def colmap_a_split_capture_is_no_success(self):
        make_photos("photos")
        make_photos("photos/mirrored", 24, f"{SMALL},hflip")
        run("ffmpeg -v error -i 'photos/view 4.jpg' -vf gblur=sigma=25 photos/soft.jpg")
        self.assertIn(b"split", run("latchpipe reconstruct photos -o out", 4).stderr)
        report = Path("out/report.txt").read_text()
        for line in "8 of 12", "mirrored/view 2.jpg: in a separate group", "soft.jpg: blur":
            self.assertIn(line, report)
        self.assertEqual(len(read_transforms("out")[0]["frames"]), 8)

    def colmap_two_lenses_as_one_camera_are_implausible(self):
        make_photos("photos/wide", 18)
        make_photos("photos/tele", 18, f"crop=iw/2:ih/2,{SMALL}")
        self.assertIn(b"implausible", run("latchpipe reconstruct photos -o out --cameras one", 4).stderr)

    def colmap_a_rolled_camera_keeps_orientations_and_a_turning_one_has_no_model(self):
        make_photos("level", 72)
        run("mkdir rolled; cp level/* rolled; cp level/* level/copy.jpg")
        run("ffmpeg -v error -i level/copy.jpg -vf hflip,vflip -q 2 rolled/turned.jpg")
        for folder, features in ("level", "upright"), ("rolled", "oriented"):
            self.assertIn(b"must travel", run(f"latchpipe reconstruct {folder} -o out", 4).stderr)
            self.assertIn(f"Features: {features}", Path("out/report.txt").read_text())
            self.assertIn("view 1.jpg: a pure turn", Path("out/report.txt").read_text())
            self.assertFalse(Path("out/transforms.json").exists())

    def colmap_refusals_come_before_any_work(self):
        run("mkdir empty; mkfifo pipe; printf '#!/bin/sh\necho COLMAP 3.13.0' > old; chmod +x old")
        run("printf '#!/bin/sh\necho No libceres; exit 127' > broken; chmod +x broken")
        for arguments, status, words in [
            ("$SAMPLE -o out --colmap ./missing", 1, b"apt install colmap"),
            ("$SAMPLE -o out --colmap ./broken", 1, b"does not start: No libceres"),
            ("$SAMPLE -o out --camera-model NONE", 2, b"no camera model"),
            ("$SAMPLE -o out --camera-model EUCM --colmap ./old", 2, b"needs COLMAP 4.1"),
            ("$SAMPLE -o out --no-mapper --undistort", 2, b"after the mapper"),
            ("$SAMPLE missing.mp4 -o out", 1, b"missing.mp4"),
            ("$SAMPLE empty -o out", 1, b"no images or videos"),
            ("pipe -o out", 1, b"no pipe"),
            (". -o .", 2, b"both an input and the output"),
        ]:
            self.assertIn(words, run(f"latchpipe reconstruct {arguments}", status).stderr)
            self.assertFalse(Path("out").exists())

    def pycolmap_video(self):
        import latchpipe

        for mapper in "incremental", "global":
            result = latchpipe.reconstruct(SAMPLE, "out", keyframes=KEYFRAMES, mapper=mapper, undistort=True)
            self.assertEqual((result.verdict, result.registered, result.cameras), ("sound", KEYFRAMES, 1))
            self.assertEqual(result.points, len(read_transforms("out")[1]))
            self.check_model_of_the_sample("out")
            self.check_colours("out/undistorted")

    def pycolmap_undistorted_masks(self):
        import latchpipe

        make_photos("photos", 18)
        run(f"ffmpeg -v error -f lavfi -i {MASK} -frames:v 1 m.png")
        latchpipe.reconstruct("photos", "out", mask="m.png", undistort=True)
        self.check_undistorted_masks("out")

    def pycolmap_no_model_is_an_exception(self):
        import latchpipe

        make_photos("still", 72)
        run("cp still/* still/copy.jpg")
        self.assertEqual(latchpipe.reconstruct("still", "out", mapper=None).verdict, "unmapped")
        run("mkdir flat && ffmpeg -v error -f lavfi -i color=gray:s=64x64 -frames 2 flat/%d.png")
        with self.assertRaisesRegex(latchpipe.ReconstructionError, "no two images have matches"):
            latchpipe.reconstruct("flat", "none", mapper=None)
        with self.assertRaisesRegex(latchpipe.ReconstructionError, "must travel") as caught:
            latchpipe.reconstruct("still", "out")
        self.assertEqual((caught.exception.summary.verdict, caught.exception.summary.images), ("no model", 2))


if __name__ == "__main__":
    tool, render_sample = sys.argv[1:]
    if not (
        shutil.which(tool) if tool == "colmap" else all(map(importlib.util.find_spec, (tool, "latchpipe")))
    ):
        print(f"Skipped: {tool} is not installed, or for pycolmap the Python package is not.")
        sys.exit(SKIPPED)
    unittest.defaultTestLoader.testMethodPrefix = tool
    unittest.main(argv=sys.argv[:1])
