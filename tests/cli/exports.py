"""What other tools find in latchpipe's files: through NumPy, in a COLMAP project, and in pictures."""

import csv
import json
import sqlite3
import struct
import unittest
from contextlib import closing
from pathlib import Path

import numpy as np
from harness import ScratchTest, documented_readers, run

read_frame, read_pairs = documented_readers()
DIMMED = 0.6
EXPORT = "latchpipe export a.bin --format colmap --matches a.matches -o project"


def make_clip(path="clip.mp4", filters="scale=192:108"):
    run(f"ffmpeg -v error -i $SAMPLE -vf {filters} -frames:v 7 {path}")


def make_stills(folder, filters="null", extension="jpg", options=""):
    run(f"mkdir {folder}")
    options += f" -vf scale=192:108,{filters} -frames:v 4"
    run(f"ffmpeg -v error -i $SAMPLE {options} {folder}/%d.{extension}")


def extract_and_match(inputs):
    run(f"latchpipe {inputs} -o a.bin; latchpipe match a.bin -o a.matches")


def query(sql):
    with closing(sqlite3.connect("project/database.db")) as database:
        return database.execute(sql).fetchall()


def cameras():
    rows = query("SELECT model, width, height, prior_focal_length, params FROM cameras")
    return [(*row[:4], np.frombuffer(row[4]).round(3).tolist()) for row in rows]


def pixels(path, options="-noautorotate"):
    _, size, _, data = run(
        f"ffmpeg -v error {options} -i '{path}' -frames:v 1 -c ppm -f image2pipe -"
    ).stdout.split(b"\n", 3)
    width, height = map(int, size.split())
    return np.frombuffer(data, np.uint8).reshape(height, width, 3).astype(int)


def with_exif(jpeg, orientation):
    """Adds an orientation, and the focal length of a 36 mm lens on 35 mm film."""
    entry = struct.Struct("<HHII").pack
    first = b"\2\0" + entry(0x0112, 3, 1, orientation) + entry(0x8769, 4, 1, 38) + bytes(4)
    exif = b"Exif\0\0II*\0\x08\0\0\0" + first + b"\1\0" + entry(0xA405, 3, 1, 36) + bytes(4)
    return jpeg[:2] + b"\xff\xe1" + struct.pack(">H", len(exif) + 2) + exif + jpeg[2:]


class Formats(ScratchTest):
    def test_the_documented_readers(self):
        make_clip()
        for bits in (256, 512):
            extract_and_match(f"clip.mp4 --every 3 --bits {bits}")
            rows = list(csv.DictReader(run("latchpipe export a.bin -o -").stdout.decode().splitlines()))
            index, time, size, keypoints, descriptors = read_frame("a.bin", 2)
            rows = [row for row in rows if row["frame"] == "6"]
            self.assertEqual((index, time, size), (6, 0.25, (192, 108)))
            self.assertGreater(len(rows), 20)
            self.assertEqual([bytes(row).hex() for row in descriptors], [row["descriptor"] for row in rows])
            for name in keypoints.dtype.names:
                np.testing.assert_array_equal(keypoints[name], np.float32([row[name] for row in rows]))

            pairs = list(read_pairs("a.matches"))
            self.assertEqual([pair[:2] for pair in pairs], [(0, 3), (0, 6), (3, 6)])
            matches = pairs[2][2]
            differing = read_frame("a.bin", 1)[4][matches["first"]] ^ descriptors[matches["second"]]
            np.testing.assert_array_equal(np.unpackbits(differing, axis=1).sum(1), matches["distance"])
            info = json.loads(run("latchpipe info a.matches --json").stdout)
            self.assertEqual(info["matches"], sum(len(pair[2]) for pair in pairs))
            self.assertGreater(info["matches"], 20)


class Colmap(ScratchTest):
    def test_the_tables(self):
        make_clip()
        extract_and_match("clip.mp4 --every 3")
        run(EXPORT)
        self.assertEqual(
            query("SELECT image_id, name FROM images"),
            [(1, "000000.jpg"), (2, "000003.jpg"), (3, "000006.jpg")],
        )
        self.assertEqual(cameras(), [(2, 192, 108, 0, [230.4, 96, 54, 0])])
        self.assertEqual(query("SELECT * FROM descriptors"), [])
        keypoints = read_frame("a.bin", 1)[3]
        [(rows, columns, data)] = query("SELECT rows, cols, data FROM keypoints WHERE image_id = 2")
        stored = np.frombuffer(data, np.float32).reshape(rows, columns)
        np.testing.assert_array_equal(stored[:, :2].T, [keypoints["x"] + 0.5, keypoints["y"] + 0.5])
        matches = list(read_pairs("a.matches"))[2][2]
        [(data,)] = query("SELECT data FROM matches WHERE pair_id = 2147483647 * 2 + 3")
        np.testing.assert_array_equal(
            np.frombuffer(data, np.uint32).reshape(-1, 2).T, [matches["first"], matches["second"]]
        )
        run("ffmpeg -v error -i clip.mp4 %d.png")
        self.assertLess(abs(pixels("project/images/000003.jpg") - pixels("4.png")).mean(), 4)

    def test_a_collection_has_a_folder_and_a_camera_for_each_file(self):
        make_clip()
        make_stills("photos")
        run("mkdir b; latchpipe clip.mp4 -o a.bin --every 3; latchpipe photos -o b/a.bin")
        run("latchpipe match a.bin b/a.bin --collection --exhaustive --verify -o a.matches")
        for refine in ("", "--refine"):
            run(f"{EXPORT.replace('a.bin', 'a.bin b/a.bin')} {refine}")
            images = [(f"a/00000{i}.jpg", 1) for i in (0, 3, 6)] + [(f"a-2/{i}.jpg", 2) for i in range(1, 5)]
            self.assertEqual(query("SELECT name, camera_id FROM images ORDER BY image_id"), images)
            self.assertEqual(Path("project/images/a-2/4.jpg").read_bytes(), Path("photos/4.jpg").read_bytes())
            # The fourth still is the video's frame 3, so their matches join equal places.
            points = dict(query("SELECT image_id, data FROM keypoints"))
            [(rows,)] = query(f"SELECT data FROM two_view_geometries WHERE pair_id = {2 * (2**31 - 1) + 7}")
            rows = np.frombuffer(rows, np.uint32).reshape(-1, 2)
            one, two = (np.frombuffer(points[i], np.float32).reshape(-1, 4)[:, :2] for i in (2, 7))
            self.assertLess(np.median(abs(one[rows[:, 0]] - two[rows[:, 1]])), 0.5)
        self.assertIn(b"same order", run(EXPORT.replace("a.bin", "b/a.bin a.bin"), 1).stderr)

    def test_intrinsics(self):
        make_clip(filters="scale=96:108,setsar=2")
        extract_and_match("clip.mp4")
        run(f"{EXPORT} --focal-length 90")
        self.assertEqual(cameras(), [(4, 96, 108, 1, [90, 180, 48, 54, 0, 0, 0, 0])])
        run(f"{EXPORT} --camera-model pinhole --camera-params '1, 2, 3,4.5'")
        self.assertEqual(cameras(), [(1, 96, 108, 1, [1, 2, 3, 4.5])])
        run(f"{EXPORT} --camera-model FOV --focal-length 90")
        self.assertEqual(cameras(), [(7, 96, 108, 1, [90, 180, 48, 54, 0.01])])
        self.assertIn(b"not square", run(f"{EXPORT} --camera-model RADIAL", 2).stderr)

    def test_stills_keep_their_names_and_are_upright(self):
        run("mkdir photos; ffmpeg -v error -i $SAMPLE -vf scale=180:120 -frames:v 1 -q 2 plain.jpg")
        names = [f"{orientation}';--é.jpg" for orientation in range(1, 9)]
        for orientation, name in enumerate(names, 1):
            Path("photos", name).write_bytes(with_exif(Path("plain.jpg").read_bytes(), orientation))
        extract_and_match("photos")
        run(f"{EXPORT}; {EXPORT}")
        self.assertEqual([name for (name,) in query("SELECT name FROM images ORDER BY image_id")], names)
        self.assertEqual(cameras(), [(2, 180, 120, 1, [180, 90, 60, 0]), (2, 120, 180, 1, [180, 60, 90, 0])])
        run(f'cmp "photos/{names[0]}" "project/images/{names[0]}"')
        stored = pixels("plain.jpg")
        flipped = stored.transpose(1, 0, 2)
        upright = [
            stored[:, ::-1],
            stored[::-1, ::-1],
            stored[::-1],
            flipped,
            flipped[:, ::-1],
            flipped[::-1, ::-1],
            flipped[::-1],
        ]
        for name, expected in zip(names[1:], upright, strict=True):
            saved = Path("project/images", name).read_bytes()
            Path("saved.jpg").write_bytes(saved)
            self.assertTrue(struct.pack("<HHII", 0x0112, 3, 1, 1) in saved, "the orientation is reset")
            self.assertLess(abs(pixels("saved.jpg") - expected).mean(), 4, name)
        self.assertIn(b"cannot hold for both", run(f"{EXPORT} --camera-params 9,9,9,0", 2).stderr)

    def test_the_users_files_are_spared(self):
        run(
            "mkdir -p project/images;"
            "ffmpeg -v error -i $SAMPLE -vf scale=192:108 -frames:v 2 project/images/%d.png"
        )
        extract_and_match("project/images")
        run(
            "echo mine >project/database.db; echo mine >project/notes;"
            "cksum project/images/* project/notes >sums"
        )
        self.assertIn(b"--force", run(EXPORT, 1).stderr)
        run(f"{EXPORT} --force; cksum project/images/* project/notes | cmp - sums")
        run("mv project/images photos; mkdir project/images; echo mine >project/images/2.png")
        self.assertIn(b"2.png: is an input", run(f"{EXPORT} --source photos", 1).stderr)
        extract_and_match("photos")
        self.assertIn(b"2.png: exists", run(EXPORT, 1).stderr)
        self.assertEqual(Path("project/images/2.png").read_text(), "mine\n")

    def test_a_source_that_moved(self):
        make_clip()
        extract_and_match("clip.mp4")
        run("mkdir elsewhere; mv clip.mp4 elsewhere/renamed.mp4")
        make_clip(filters="scale=192:108,hflip")
        self.assertIn(b"--source", run(EXPORT, 1).stderr)
        self.assertIn(b"is not the video", run(f"{EXPORT} --source clip.mp4", 1).stderr)
        self.assertFalse(Path("project").exists())
        run(f"{EXPORT} --source elsewhere/renamed.mp4")
        run(
            "cp a.bin elsewhere/copy.bin; mv elsewhere/renamed.mp4 elsewhere/clip.mp4;"
            "latchpipe draw elsewhere/copy.bin -o a.png"
        )

    def test_other_stills_of_the_same_size(self):
        run("ffmpeg -v error -f lavfi -i color=white:96x108 -vf pad=192:108 -frames:v 1 mask.png")
        for extension, options in (("jpg", ""), ("bmp", "--mask mask.png --max-size 150")):
            run("rm -rf p q project")
            make_stills("p", extension=extension)
            make_stills("q", "vflip", extension)
            extract_and_match(f"p {options}")
            for command in (EXPORT, "latchpipe draw a.bin -o a.png"):
                self.assertIn(b"is not what a.bin was made from", run(f"{command} --source q", 1).stderr)
            run(f"cp -r p q/copy; cp p/4.{extension} p/2.{extension}")
            for command in (EXPORT, "latchpipe draw a.bin --frame 1 -o a.png"):
                self.assertIn(f"p/2.{extension}: is not what".encode(), run(command, 1).stderr)
            self.assertFalse(Path("project/database.db").exists())
            run(f"{EXPORT} --source q/copy")

    def test_another_video_of_the_same_size(self):
        make_clip("clip.y4m")
        make_clip("other.y4m", "scale=192:108,hflip")
        extract_and_match("clip.y4m")
        self.assertIn(b"other.y4m: is not what", run(f"{EXPORT} --source other.y4m", 1).stderr)
        run(EXPORT)

    def test_unreadable_images_are_named(self):
        make_stills("p")
        run(": >p/2.jpg; latchpipe p -o a.bin", 3)
        run("latchpipe match a.bin -o a.matches")
        self.assertIn(b"left out '2.jpg'", run(f"{EXPORT} --quiet", 3).stderr)
        self.assertEqual(query("SELECT name FROM images"), [("1.jpg",), ("3.jpg",), ("4.jpg",)])

    def test_no_matches_no_mapper(self):
        make_stills("p")
        extract_and_match("p/1.jpg")
        result = run(EXPORT)
        self.assertIn(b"cannot reconstruct", result.stderr)
        self.assertEqual(result.stdout, b"")

    def test_the_script_stops_at_a_failure_and_explains_only_a_missing_model(self):
        make_clip()
        extract_and_match("clip.mp4")
        Path("script").write_bytes(run(EXPORT).stdout)
        no_model = "echo 'ERROR: failed to create sparse model' >&2; return 1"
        # This COLMAP's option, and how its two steps end; the script's status, and the mapper's runs.
        for option, verifier, mapper, status, tries in (
            ("SiftMatching", "true", "true", 0, 1),
            ("FeatureMatching", "true", "true", 0, 1),
            ("SiftMatching", "return 5", "true", 5, 0),
            ("SiftMatching", "true", "return 1", 1, 1),
            ("SiftMatching", "true", no_model, 1, 2),
            ("SiftMatching", "true", f"[ $# -gt 7 ] || {{ {no_model}; }}", 0, 2),
        ):
            Path("mock").write_text(
                f"colmap() {{ case $* in *--help) echo --{option}.use_gpu;;\n"
                f"mapper*) echo >>tries; {mapper};;\n"
                f"*--{option}.use_gpu*) {verifier};; *) return 9;; esac; }}\n"
            )
            for shell in ("sh", "bash -euo pipefail"):
                said = run(f": >tries; cat mock script | {shell}", status).stderr
                self.assertEqual(len(Path("tries").read_text()), tries)
                self.assertEqual(b"must travel" in said, mapper == no_model)

    def test_features_that_colmap_added_need_force(self):
        make_clip()
        extract_and_match("clip.mp4")
        run(EXPORT)
        with closing(sqlite3.connect("project/database.db")) as database, database:
            database.execute("INSERT INTO descriptors VALUES (8, 1, 128, zeroblob(128))")
        self.assertIn(b"COLMAP has added", run(EXPORT, 1).stderr)
        self.assertEqual(query("SELECT image_id FROM descriptors"), [(8,)])
        run(f"{EXPORT} --force")
        self.assertEqual(query("SELECT image_id FROM descriptors"), [])

    def test_a_repeated_image_is_named(self):
        make_stills("p")
        extract_and_match("p p/3.jpg")
        self.assertIn(b"'3.jpg' more than once", run(EXPORT, 1).stderr)
        self.assertFalse(Path("project").exists())


def contents(folder="project"):
    return {
        str(path.relative_to(folder)): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()
    }


def make_model():
    run("mkdir -p project/sparse/0; cd project/sparse/0; tee cameras.bin images.bin points3D.bin <<<hours")


class ExportingAgain(ScratchTest):
    def assert_as_in_a_new_folder(self, *users_files):
        run(f"rm -rf new; {EXPORT.replace('project', 'new')}")
        found, expected = contents(), contents("new")
        for name in (*users_files, ".latchpipe-images"):
            del found[name]
        del expected[".latchpipe-images"]
        self.assertEqual(sorted(found), sorted(expected))
        self.assertTrue(found == expected)

    def assert_refused(self, words, options=""):
        before = contents()
        self.assertIn(words, run(f"{EXPORT} {options}", 1).stderr)
        self.assertTrue(contents() == before)

    def test_each_source_replaces_the_last(self):
        make_clip()
        make_stills("p")
        make_stills("q", "vflip")
        make_stills("q/deep", "hflip")
        run("mkdir -p project/images; echo mine >project/images/mine.jpg; cp -r p r; mv r/1.jpg 'r/a b.jpg'")
        for inputs in ("clip.mp4", "clip.mp4 --every 3", "p", "q q/deep", "p --every 2", "r", "clip.mp4"):
            extract_and_match(inputs)
            run(EXPORT)
            self.assert_as_in_a_new_folder("images/mine.jpg")
        self.assertFalse(Path("project/images/deep").exists())

    def test_a_model_stays_with_its_features_and_else_needs_force(self):
        make_clip()
        extract_and_match("clip.mp4")
        run(EXPORT)
        make_model()
        run(f"echo mine >project/sparse/0/notes; {EXPORT} --focal-length 99; {EXPORT} --force")
        self.assertIn("sparse/0/points3D.bin", contents())
        for options in ("--every 2", "--max-keypoints 20"):
            extract_and_match(f"clip.mp4 {options}")
            self.assert_refused(b"holds a model")
        run(f"{EXPORT} --force")
        self.assert_as_in_a_new_folder("sparse/0/notes")

    def test_a_failure_leaves_the_earlier_export(self):
        make_stills("p")
        make_stills("q", "vflip")
        extract_and_match("p")
        run(EXPORT)
        make_model()
        extract_and_match("q")
        run("mv q/4.jpg last.jpg")
        self.assert_refused(b"4.jpg", "--force --threads 1")
        run("mv last.jpg q/4.jpg")
        for limit in range(4, 20):  # of file descriptors
            before = contents()
            if run(f"(ulimit -n {limit}; {EXPORT} --force >&2) || echo $?").stdout != b"1\n":
                break
            self.assertTrue(contents() == before)
        self.assertGreater(limit, 5)
        self.assert_as_in_a_new_folder()

    def test_an_unreadable_database_is_not_taken_for_an_empty_one(self):
        make_clip()
        extract_and_match("clip.mp4")
        run(f"{EXPORT}; truncate -s 200 project/database.db")
        self.assert_refused(b"cannot read the earlier export")
        run(f"{EXPORT} --force")

    def test_the_last_copy_of_a_still_needs_force(self):
        make_stills("p")
        extract_and_match("p")
        run(f"{EXPORT}; rm -r p")
        make_stills("p", "vflip")
        extract_and_match("p")
        self.assert_refused(b"original is no longer at")
        run(f"{EXPORT} --force")
        self.assert_as_in_a_new_folder()

    def test_originals_are_never_deleted(self):
        make_clip()
        make_stills("p")
        make_stills("q", "vflip")
        extract_and_match("p")
        run(f"{EXPORT}; cksum <p/2.jpg >sum; mv p/* project/images")
        extract_and_match("clip.mp4")
        self.assert_refused(b"may be an original", "--force")
        for inputs in ("project/images --every 2", "clip.mp4"):
            extract_and_match(inputs)
            run(f"{EXPORT} --force; cksum <project/images/2.jpg | cmp - sum")
        extract_and_match("q")
        self.assert_refused(b"may be an original", "--force")

    def test_a_project_without_a_manifest(self):
        make_clip()
        make_stills("p")
        make_stills("w", extension="webp", options="-c:v libwebp")
        for inputs in ("clip.mp4", "w", "p"):
            extract_and_match(inputs)
            run(f"{EXPORT}; rm project/.latchpipe-images")
        extract_and_match("clip.mp4")
        self.assert_refused(b"may be an original", "--force")
        for inputs in ("p", "clip.mp4"):
            extract_and_match(inputs)
            run(EXPORT)
            self.assert_as_in_a_new_folder()


class Footage(ScratchTest):
    def test_force_spares_the_source(self):
        make_clip()
        make_stills("p")
        run("latchpipe clip.mp4 -o v.bin; latchpipe p -o p.bin; cp -r p q; rm p/1.jpg; ln -s clip.mp4 link")
        run("cksum clip.mp4 p/* q/* >sums")
        for command in (
            "export v.bin -o clip.mp4",
            "export v.bin --format frames -o link",
            "export p.bin -o p/4.jpg",
            "match v.bin -o clip.mp4",
            "match v.bin p.bin -o p/2.jpg",
            "draw p.bin --frame 1 -o p/2.jpg",
            "draw p.bin --frame 1 -o p/3.jpg",
            "draw p.bin --source q -o p/3.jpg",
            "draw p.bin --source q -o q/3.jpg",
        ):
            self.assertIn(b"is an input", run(f"latchpipe {command} --force", 1).stderr, command)
        run("cksum clip.mp4 p/* q/* | cmp - sums")
        run("echo mine >p/new.jpg; latchpipe draw p.bin --frame 1 -o p/new.jpg --force")

    def test_a_project_around_the_source(self):
        make_stills("project")
        make_stills("project/images", "vflip")
        run("cksum project/images/* >sums; cp -r project/images copy")
        extract_and_match("project project/images")
        self.assertIn(b"is an input", run(f"{EXPORT} --force", 1).stderr)
        extract_and_match("project/images")
        run(f"{EXPORT} --force --source copy")
        run("cksum project/images/* | cmp - sums")

    def test_a_longer_name_takes_no_other_stills_place(self):
        run("mkdir project")
        make_stills("project/images", extension="webp", options="-c:v libwebp")
        run("cd project/images; ffmpeg -v error -i 2.webp -vf vflip 1.webp.png; cksum $PWD/* >../../sums")
        extract_and_match("project/images")
        run(f"{EXPORT} --force; {EXPORT}; cksum $(cut -d' ' -f3 sums) | cmp - sums")
        names = [name for (name,) in query("SELECT name FROM images ORDER BY image_id")]
        self.assertEqual(names, ["1.webp.png.png", "1.webp.png", "2.webp.png", "3.webp.png", "4.webp.png"])
        self.assertLess(abs(pixels(f"project/images/{names[0]}") - pixels("project/images/1.webp")).mean(), 2)

    def test_links_lead_to_no_other_still(self):
        make_stills("p")
        extract_and_match("p")
        run("cksum p/* >sums; mkdir -p project/images; ln -s ../../p/2.jpg project/images/1.jpg")
        self.assertIn(b"1.jpg: is an input", run(f"{EXPORT} --force", 1).stderr)
        run("cksum p/* | cmp - sums")


class Pictures(ScratchTest):
    def test_marks_are_on_the_keypoints(self):
        make_clip()
        extract_and_match("clip.mp4 --max-keypoints 12")
        run("ffmpeg -v error -i clip.mp4 %d.png; latchpipe draw a.bin --frame 2 -o marked.png")
        change = abs(pixels("marked.png") - DIMMED * pixels("3.png")).max(2)
        for keypoint in read_frame("a.bin", 2)[3]:
            self.assertGreater(change[round(keypoint["y"]), round(keypoint["x"])], 8)
        self.assertLess(np.median(change), 3)

    def test_matches_join_two_frames(self):
        make_clip()
        extract_and_match("clip.mp4")
        run(
            "ffmpeg -v error -i clip.mp4 %d.png;"
            "latchpipe draw a.bin --matches a.matches --frame 4 --with 0 -o pair.png"
        )
        change = abs(pixels("pair.png") - DIMMED * np.hstack([pixels("1.png"), pixels("5.png")])).max(2)
        matches = next(matches for *frames, matches in read_pairs("a.matches") if frames == [0, 4])
        ends = read_frame("a.bin", 4)[3][matches["second"]]
        self.assertGreater(
            change[ends["y"].round().astype(int), ends["x"].round().astype(int) + 192].min(), 40
        )
        self.assertLess(np.percentile(change, 25), 3)
        run("latchpipe draw a.bin --matches a.matches --frame 6 -o last.jpg")
        self.assertEqual(pixels("last.jpg").shape, (108, 384, 3))
        self.assertIn(b"the nearest is 6", run("latchpipe draw a.bin --frame 9 -o x.png", 1).stderr)


if __name__ == "__main__":
    unittest.main()
