"""COLMAP reconstructs the sample video, and finds the path of the camera that rendered it.

Usage: reconstruction.py colmap|pycolmap RENDER_SAMPLE
"""

import importlib.util
import shutil
import sys
import unittest
from pathlib import Path

import numpy as np
from harness import SKIPPED, ScratchTest, run

KEYFRAMES = 12


def export(source):
    """Returns the commands that the export prints."""
    run(f"latchpipe {source} -o walk.bin --preset sfm --keyframes {KEYFRAMES}")
    run("latchpipe match walk.bin -o walk.matches --exhaustive")
    return run(
        'latchpipe export walk.bin --format colmap --matches walk.matches -o "it\'s here/"'
    ).stdout.decode()


def rows_of(name):
    lines = Path(name).read_text().splitlines()
    return [line.split() for line in lines if not line.startswith("#")]


def centre_of(w, x, y, z, *translation):
    axis, translation = -np.array([x, y, z]), -np.array(translation)
    return translation + 2 * np.cross(axis, np.cross(axis, translation) + w * translation)


def error_after_alignment(found, true):
    found, true = found - found.mean(0), true - true.mean(0)
    left, _, right = np.linalg.svd(found.T @ true)
    left[:, 2] *= np.linalg.det(left @ right)
    turned = found @ left @ right
    return np.linalg.norm(turned * (turned * true).sum() / (turned**2).sum() - true, axis=1).max()


class Reconstruction(ScratchTest):
    def check_text_model(self):
        images = rows_of("images.txt")[::2]
        self.assertEqual(len(images), KEYFRAMES)
        path = np.loadtxt(run(f"'{render_sample}' path").stdout.decode().splitlines())
        true = path[[int(Path(image[-1]).stem) for image in images]]
        found = np.array([centre_of(*map(float, image[1:8])) for image in images])
        self.assertGreater(np.ptp(true[:, 1]), 5)  # metres of the path's 7
        self.assertLess(error_after_alignment(found, true[:, 1:4]), 0.02)
        self.assertAlmostEqual(float(rows_of("cameras.txt")[0][4]) / true[0, 4], 1, delta=0.01)
        self.assertGreater(len(rows_of("points3D.txt")), 1000)

    def check_with_colmap(self, source):
        run(export(source))
        run('colmap model_converter --input_path "it\'s here/sparse/0" --output_path . --output_type TXT')
        self.check_text_model()

    def colmap_video(self):
        self.check_with_colmap("$SAMPLE")

    def colmap_names_with_spaces(self):
        run("mkdir photos; ffmpeg -v error -i $SAMPLE -start_number 0 -q 2 'photos/view %d.jpg'")
        self.check_with_colmap("photos --every 6")

    def colmap_finds_no_model_of_a_still_camera(self):
        run("mkdir photos; ffmpeg -v error -i $SAMPLE -vf scale=320:180 -frames:v 1 photos/1.jpg")
        run("cp photos/1.jpg photos/2.jpg")
        self.assertIn(b"must travel", run(export("photos"), 1).stderr)

    def pycolmap_video(self):
        import pycolmap

        export("$SAMPLE")
        project = Path("it's here")
        pycolmap.verify_matches(project / "database.db", project / "pairs.txt")
        [model] = pycolmap.incremental_mapping(
            project / "database.db", project / "images", project / "sparse"
        ).values()
        model.write_text(".")
        self.check_text_model()


if __name__ == "__main__":
    tool, render_sample = sys.argv[1:]
    if not (shutil.which(tool) if tool == "colmap" else importlib.util.find_spec(tool)):
        print(f"Skipped: {tool} is not installed.")
        sys.exit(SKIPPED)
    unittest.defaultTestLoader.testMethodPrefix = tool
    unittest.main(argv=sys.argv[:1])
