"""The gaze formats. docs/trackers.md describes each."""

from dataclasses import replace

from pace_core.recordings.formats.declaration import FALSE, Clicks, Format, Markers, Match, Point
from pace_core.recordings.units import TIME_ALIASES

EYES = "left", "right"
PARTICIPANT = "participant|participant id|participant name|subject|subject id|subject nr"
_POSITIVE = "[1-9].*|true"
_SCENE_CAMERA = "its gaze is in the scene camera's image, not on the screen"

# Tobii's codes run from 0, certainly this eye, to 4, not found. Its manual advises removing 2 and above.
_TOBII_LOST = {eye: Match(f"Validity {eye}", r"[2-4]([.,]0+)?|invalid") for eye in EYES}
_TOBII_RECORDINGS = "Participant name", "Recording name"


def _declare_tobii_gaze(combined: str, per_eye: str) -> tuple[tuple[Point, ...], ...]:
    eyes = tuple(Point(per_eye.replace("EYE", eye), (_TOBII_LOST[eye],)) for eye in EYES)
    return (Point(combined, tuple(_TOBII_LOST.values())),), eyes


TOBII_STUDIO_3 = Format(
    "Tobii Studio",
    time="RecordingTimestamp",
    time_unit="ms",
    gaze=_declare_tobii_gaze("GazePoint{} (ADCSpx)", "GazePointEYE{} (ADCSpx)"),
    samples=Match("Validity left|Validity right"),
    markers=(
        Markers(Match("StudioEvent"), ("StudioEventData",)),
        Markers(Match("ExternalEvent"), ("ExternalEventValue",)),
    ),
    clicks=Clicks((Match("MouseEvent", "left.*"),), Point("MouseEvent{} (ADCSpx)")),
    recordings=_TOBII_RECORDINGS,
)
TOBII_STUDIO_2 = replace(
    TOBII_STUDIO_3,
    signature="ValidityLeft|ValidityRight|GazePointXLeft|EventKey|DateTimeStamp|StimuliName",
    time="Timestamp",
    gaze=_declare_tobii_gaze("GazePoint{}", "GazePoint{}EYE"),
    markers=(Markers(Match("Event", "(?!.*MouseClick|KeyPress).+"), ("Descriptor", "Data1 text")),),
    clicks=Clicks((Match("Event", "LeftMouseClick.*"),), Point("Data{}", axes="12")),
)
TOBII_PRO_LAB = Format(
    "Tobii Pro Lab",
    time="Recording timestamp|Computer timestamp",
    time_unit="auto",  # an export option selects ms or us, and another adds the unit to the heading
    gaze=_declare_tobii_gaze(
        "Gaze point {} [DACS px]|Gaze point {}", "Gaze point EYE {} [DACS px]|Gaze point EYE {}"
    ),
    samples=Match("Sensor|Validity left|Validity right", r"eye ?tracker|(in)?valid|\d.*"),
    markers=(Markers(Match("Event", "(?!MouseEvent|KeyboardEvent).+"), ("Event value",)),),
    clicks=Clicks(
        (
            Match("Event", "MouseEvent"),
            Match("Event value", "(?!.*(up|release|right|middle|wheel|scroll)).*"),
        ),
        Point("Mouse position {} [DACS px]|Mouse position {}"),
    ),
    recordings=_TOBII_RECORDINGS,
)
TOBII_GLASSES = replace(
    TOBII_PRO_LAB,
    name="Tobii Pro Lab (glasses)",
    signature="Gaze point 3D X|Gaze 3D position combined X",
    refusal=_SCENE_CAMERA,
)
TOBII_PRO_SDK = Format(
    "Tobii Pro SDK",
    time="system_time_stamp|device_time_stamp",
    time_unit="us",
    gaze=(
        tuple(
            Point(f"{eye}_gaze_point_on_display_area_{{}}", (Match(f"{eye}_gaze_point_validity", FALSE),))
            for eye in EYES
        ),
    ),
    coordinates="fractions",
)

_GAZEPOINT_BLINK = Match("BKID", _POSITIVE)
GAZEPOINT = Format(
    "Gazepoint",
    time="TIME|t|timestamp",
    time_unit="s",
    gaze=(
        (Point("BPOG{}", (Match("BPOGV", FALSE),), _GAZEPOINT_BLINK),),
        tuple(Point(f"{eye}POG{{}}", (Match(f"{eye}POGV", FALSE),), _GAZEPOINT_BLINK) for eye in "LR"),
        (
            Point(
                "FPOG{}", (Match("LPV", FALSE), Match("RPV", FALSE)), _GAZEPOINT_BLINK, Match("FPOGV", FALSE)
            ),
        ),
    ),
    coordinates="fractions",
    markers=(Markers(Match("USER", "(?!0$).+"), is_state=True),),
    clicks=Clicks((Match("CS", r"1([.,]0+)?"),), Point("C{}"), is_state=True),
    trial="MEDIA_NAME|MEDIA_ID",
    max_step_s=0.1,
)

SMI_IDF = Format(
    "SMI IDF Converter",
    time="Time",
    time_unit="us",
    signature="L POR X|R POR X|L Raw X|R Raw X",
    gaze=(tuple(Point(f"{eye} POR {{}}", blink=Match(f"{eye} Event Info", "blink")) for eye in "LR"),),
    samples=Match("Type", "SMP"),
    message_mark=rb"MSG(?<=[\t,;|\"]MSG)[\t,;|\"]",
    message=r'\W*(\d+)\W+MSG[\t,;|"]+(?:\d+[\t,;|"]+)?(?:# Message:)?\s*(.*?)[\t,;|"]*',
    trial="Trial",
)
SMI_BEGAZE = Format(
    "SMI BeGaze",
    time="RecordingTime",
    time_unit="ms",
    gaze=(
        tuple(Point(f"Point of Regard {eye} {{}}", blink=Match(f"Category {eye}", "blink")) for eye in EYES),
    ),
    samples=Match(
        "Category Group|Category Right|Category Left|Category Binocular",
        "(?!.*(separ|event|info|click|key|annot)).*",
    ),
    markers=(Markers(Match("Content", "(?!-$).+")),),
    trial="Trial",
    recordings=("Participant",),
)
SMI_IDF_GLASSES = replace(
    SMI_IDF,
    name="SMI IDF Converter (glasses)",
    signature="",
    gaze=((Point("B POR {}", blink=Match("B Event Info", "blink")),),),
    refusal=_SCENE_CAMERA,
)
SMI_BEGAZE_GLASSES = replace(
    SMI_BEGAZE,
    name="SMI BeGaze (glasses)",
    gaze=((Point("Point of Regard Binocular {}", blink=Match("Category Binocular", "blink")),),),
    refusal=_SCENE_CAMERA,
)

_SURFACE_NOTE = "the surface is assumed to be the whole screen"
_PUPIL_CORE_LOST = (Match("confidence", 0.6),)  # Pupil Player's default threshold
PUPIL_CORE = Format(
    "Pupil Core surface gaze",
    time="gaze_timestamp",
    time_unit="s",
    gaze=((Point("{}_norm", _PUPIL_CORE_LOST),),),
    coordinates="fractions",
    is_y_up=True,
    note=_SURFACE_NOTE,
)
PUPIL_CORE_SCENE = replace(
    PUPIL_CORE,
    name="Pupil Core gaze",
    time="gaze_timestamp|world_timestamp|timestamp",
    gaze=((Point("norm_pos_{}", _PUPIL_CORE_LOST),),),
    note="",
    refusal=f"{_SCENE_CAMERA}: use the Surface Tracker's gaze_positions_on_surface file",
)


def _declare_pupil_cloud(name: str, heading: str, coordinates: str, note: str = "") -> Format:
    point = Point(heading, (Match("worn", FALSE[1:]),), Match("blink id", _POSITIVE))
    return Format(
        f"Pupil Cloud {name}",
        time="timestamp [ns]",
        time_unit="ns",
        gaze=((point,),),
        coordinates=coordinates,
        trial="section id",
        recordings=("recording id",),
        note=note,
    )


PUPIL_CLOUD = _declare_pupil_cloud("Marker Mapper", "gaze position on surface {}", "fractions", _SURFACE_NOTE)
PUPIL_CLOUD_IMAGE = _declare_pupil_cloud(
    "Reference Image Mapper",
    "gaze position transf {}|gaze position in reference image {}",
    "pixels",
    "the reference image is assumed to be a screenshot",
)
PUPIL_CLOUD_SCENE = replace(
    _declare_pupil_cloud("gaze", "gaze {} [px]", "pixels"),
    signature="recording id|section id|worn|blink id|azimuth",
    refusal=f"{_SCENE_CAMERA}: use the gaze.csv of a Marker Mapper enrichment",
)

EYELINK_REPORT = Format(
    "EyeLink Data Viewer sample report",
    time="TIMESTAMP",
    time_unit="ms",
    signature="RECORDING_SESSION_LABEL|SAMPLE_MESSAGE|LEFT_IN_BLINK|RIGHT_IN_BLINK",
    gaze=(tuple(Point(f"{eye}_GAZE_{{}}", blink=Match(f"{eye}_IN_BLINK", _POSITIVE)) for eye in EYES),),
    markers=(Markers(Match("SAMPLE_MESSAGE", r"(?!\.$).+")),),
    trial="TRIAL_INDEX",
    recordings=("RECORDING_SESSION_LABEL",),
)
# These two have no header with a column for each coordinate: `eyelink` and `jspsych` build their tables.
EYELINK_ASC = Format(
    "EyeLink ASC",
    time="t",
    time_unit="ms",
    gaze=(tuple(Point(f"{eye} {{}}", blink=Match("blink")) for eye in ("first", "second")),),
    message=r"MSG (\S+) (.*)",
)
JSPSYCH = Format(
    "jsPsych WebGazer data",
    time="t",
    time_unit="ms",
    signature="time_elapsed|internal_node_id",  # of a table that was flattened to one row for each sample
    gaze=((Point("{}"),),),
    trial="trial_index",
    recordings=(f"{PARTICIPANT}|run_id|PROLIFIC_PID",),
    note="the browser is assumed to have been in full screen, at 100% zoom",
)


def _declare_plain_eye(eye: str) -> Point:
    patterns = (
        "E {}|{} E|E gaze {}|gaze E {}|gaze {} E|E eye {}|E gaze point {}|gaze point E {}|gaze point {} E"
    )
    validity = "E valid|valid E|E validity|validity E|valid|validity"
    heading = "|".join(patterns.replace("E", side) for side in (eye, eye[0]))
    return Point(heading, (Match(validity.replace("E", eye), FALSE),))


PLAIN = Format(
    "a plain table",
    time="|".join(TIME_ALIASES),
    gaze=(
        (Point("{}|gaze {}|gaze point {}|{} coordinate", (Match("valid|validity", FALSE),)),),
        tuple(map(_declare_plain_eye, EYES)),
    ),
    coordinates=None,
    trial="trial|trial index|trial id|trial number|trial num|trial nr|trial no|stimulus|block|run|session",
    recordings=(PARTICIPANT,),
)
# In order of precedence.
FORMATS = (
    TOBII_STUDIO_3,
    TOBII_STUDIO_2,
    TOBII_GLASSES,
    TOBII_PRO_LAB,
    TOBII_PRO_SDK,
    GAZEPOINT,
    SMI_IDF_GLASSES,
    SMI_IDF,
    SMI_BEGAZE_GLASSES,
    SMI_BEGAZE,
    PUPIL_CORE,
    PUPIL_CORE_SCENE,
    PUPIL_CLOUD,
    PUPIL_CLOUD_IMAGE,
    PUPIL_CLOUD_SCENE,
    EYELINK_REPORT,
    replace(JSPSYCH, time_unit="auto"),
    PLAIN,
)
