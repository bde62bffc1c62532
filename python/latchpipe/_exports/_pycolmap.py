"""A program that takes the commands of COLMAP's that a reconstruction uses, and does them with pycolmap.

Usage: _pycolmap.py MODULE_PATH COMMAND --help | --OPTION=VALUE...
"""

import importlib
import os
import sys
from collections.abc import Iterator
from typing import Any

PATHS = "database_path", "image_path", "input_path", "output_path"


def list_settings(options: Any, prefix: str) -> Iterator[tuple[str, Any, str]]:
    """Gives each setting's name on the command line, which omits the groups, with its group and field."""
    for field in options.todict():
        value = getattr(options, field)
        if hasattr(value, "todict"):
            yield from list_settings(value, prefix + ("tri_" if field == "triangulation" else ""))
        elif isinstance(value, int | float):
            yield prefix + field, options, field


def options_for(pycolmap: Any, command: str) -> tuple[Any, str]:
    match command:
        case "global_mapper":
            return pycolmap.GlobalPipelineOptions(), "GlobalMapper."
        case "view_graph_calibrator":
            return pycolmap.ViewGraphCalibrationOptions(), ""
        case "bundle_adjuster":
            return pycolmap.BundleAdjustmentOptions(), "BundleAdjustment."
        case _:
            return pycolmap.IncrementalPipelineOptions(), "Mapper."


def run(pycolmap: Any, command: str, options: Any, given: dict[str, str]) -> None:
    database, images, model_folder, output = map(given.get, PATHS)
    match command:
        case "mapper" if model_folder:  # whose result is not in a numbered folder
            pycolmap.incremental_mapping(database, images, output, options, model_folder)[0].write(output)
        case "mapper":
            pycolmap.incremental_mapping(database, images, output, options)
        case "global_mapper":
            pycolmap.global_mapping(database, images, output, options)
        case "view_graph_calibrator":
            pycolmap.calibrate_view_graph(database, options)
        case "bundle_adjuster":
            model = pycolmap.Reconstruction(model_folder)
            pycolmap.bundle_adjustment(model, options)
            model.write(output)
        case "point_triangulator":
            model = pycolmap.Reconstruction(model_folder)
            pycolmap.triangulate_points(model, database, images, output, options=options)
        case "image_undistorter":
            pycolmap.undistort_images(output, model_folder, images)
        case _:
            sys.exit(f"there is no command {command}")


def main(module_path: str, command: str, *words: str) -> None:
    sys.path[:] = module_path.split(os.pathsep)
    pycolmap = importlib.import_module("pycolmap")
    options, prefix = options_for(pycolmap, command)
    settings = list(list_settings(options, prefix))
    if words == ("--help",):
        print(
            *(f"--{name} " for name in (*PATHS, *(name for name, _, _ in settings))),
            "COLMAP",
            pycolmap.__version__,
        )
        return
    given = dict(word.removeprefix("--").split("=", 1) for word in words)
    for name, group, field in settings:
        if name in given:
            setattr(group, field, type(getattr(group, field))(float(given[name])))
    run(pycolmap, command, options, given)


if __name__ == "__main__":
    main(*sys.argv[1:])
