"""Writes simulated gaze in the layout of each tracker's export, for the readers' benchmark and tests."""

import json
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

WIDTH, HEIGHT = 1920, 1080
TRIAL_SAMPLE_COUNT = 120


class GazeSample(NamedTuple):
    """`t` is in seconds, and `x` and `y` in pixels. They hold the last point during a blink."""

    t: float
    x: float
    y: float
    is_blink: bool


class Layout(NamedTuple):
    file_name: str
    header: str
    format_row: Callable[[GazeSample], str]


def _format_point(sample: GazeSample, lost: str, delimiter: str = "\t") -> str:
    return f"{lost}{delimiter}{lost}" if sample.is_blink else f"{sample.x:.1f}{delimiter}{sample.y:.1f}"


def _format_fractions(sample: GazeSample) -> str:
    return f"{sample.x / WIDTH:.5f},{sample.y / HEIGHT:.5f}"


def _format_eyelink_eye(sample: GazeSample) -> str:
    return "   .\t   .\t    0.0" if sample.is_blink else f"{sample.x:7.1f}\t{sample.y:7.1f}\t 1100.0"


LAYOUTS = {
    "plain": Layout("plain.csv", "t,x,y", lambda s: f"{s.t:.6f},{_format_point(s, '', ',')}"),
    "decimal commas": Layout(
        "commas.csv", "t;x;y", lambda s: f"{s.t:.6f};{_format_point(s, '', ';')}".replace(".", ",")
    ),
    "Tobii Studio": Layout(
        "studio.tsv",
        "ParticipantName\tRecordingTimestamp\tMouseEvent\tGazePointX (ADCSpx)\tGazePointY (ADCSpx)\t"
        "ValidityLeft\tValidityRight\t",
        lambda s: f"P1\t{1e3 * s.t:.1f}\t\t{_format_point(s, '')}\t{4 * s.is_blink}\t{4 * s.is_blink}\t",
    ),
    "Tobii Pro Lab": Layout(
        "prolab.tsv",
        "Recording timestamp\tSensor\tParticipant name\tEvent\tGaze point X\tGaze point Y\t"
        "Validity left\tValidity right",
        lambda s: (
            f"{1e6 * s.t:.0f}\tEye Tracker\tP1\t\t{_format_point(s, '')}"
            + 2 * ("\tInvalid" if s.is_blink else "\tValid")
        ),
    ),
    "Gazepoint": Layout(
        "all_gaze.csv",
        "MEDIA_NAME,TIME(2024/01/01 10:00:00.000),BPOGX,BPOGY,BPOGV,BKID,",
        lambda s: f"page,{s.t:.5f},{_format_fractions(s)},{1 - s.is_blink},{7 * s.is_blink},",
    ),
    "EyeLink ASC": Layout(
        "eyelink.asc",
        "** CONVERTED FROM a.edf\nMSG\t0 RECCFG CR 2000 2 1 LR\nMSG\t0 GAZE_COORDS 0 0 1919 1079\n"
        "START\t0 \tLEFT\tRIGHT\tSAMPLES\tEVENTS\nSAMPLES\tGAZE\tLEFT\tRIGHT\tRATE\t2000.00\tTRACKING\tCR",
        lambda s: f"{1e3 * s.t:.1f}\t{_format_eyelink_eye(s)}\t{_format_eyelink_eye(s)}\t.....",
    ),
    "SMI IDF Converter": Layout(
        "smi.txt",
        "## [iView]\n## Sample Rate:\t2000\n## Calibration Area:\t1920\t1080\nTime\tType\tTrial\t"
        "L POR X [px]\tL POR Y [px]\tR POR X [px]\tR POR Y [px]\tL Event Info\tR Event Info",
        lambda s: (
            f"{1e6 * s.t:.0f}\tSMP\t1"
            + 2 * f"\t{_format_point(s, '0.00')}"
            + 2 * ("\tBlink" if s.is_blink else "\tFixation")
        ),
    ),
    "Pupil Core": Layout(
        "gaze_positions_on_surface.csv",
        "world_timestamp,gaze_timestamp,x_norm,y_norm,on_surf,confidence",
        lambda s: (
            f"{s.t:.1f},{s.t:.6f},{_format_fractions(s._replace(y=HEIGHT - s.y))},True,"
            + ("0.59" if s.is_blink else "0.6")
        ),
    ),
    "Pupil Cloud": Layout(
        "gaze.csv",
        "recording id,timestamp [ns],gaze detected on surface,gaze position on surface x [normalized],"
        "gaze position on surface y [normalized],blink id",
        lambda s: f"a1,{17 * 10**17 + round(1e9 * s.t)},True,{_format_fractions(s)},{'3' * s.is_blink}",
    ),
}
JSPSYCH_FILE_NAMES = {"jsPsych CSV": "jspsych.csv", "jsPsych JSON": "jspsych.json"}
FORMAT_NAMES = [*LAYOUTS, *JSPSYCH_FILE_NAMES]


def write_export(directory: Path, format_name: str, samples: Iterable[GazeSample]) -> Path:
    """Write `samples` as one of FORMAT_NAMES, and return the file's path."""
    layout = LAYOUTS.get(format_name)
    path = directory / (layout.file_name if layout else JSPSYCH_FILE_NAMES[format_name])
    with path.open("w") as file:
        if layout:
            print(layout.header, file=file)
            file.writelines(f"{layout.format_row(sample)}\n" for sample in samples)
        elif path.suffix == ".csv":
            print('"trial_index","webgazer_data"\n"0",""', file=file)
            for index, data in enumerate(_format_trials(iter(samples)), 1):
                print(f'"{index}"', '"' + data.replace('"', '""') + '"', sep=",", file=file)
        else:
            file.write('[{"trial_index":0}')
            for index, data in enumerate(_format_trials(iter(samples)), 1):
                file.write(f',{{"trial_index":{index},"webgazer_data":{data}}}')
            file.write("]")
    return path


def _format_trials(samples: Iterator[GazeSample]) -> Iterator[str]:
    while trial := list(islice(samples, TRIAL_SAMPLE_COUNT)):
        points = ((None, None) if s.is_blink else (s.x, s.y) for s in trial)
        times = (round(1e3 * (s.t - trial[0].t), 2) for s in trial)
        data = [dict(x=x, y=y, t=t) for (x, y), t in zip(points, times, strict=True)]
        yield json.dumps(data, separators=(",", ":"))
