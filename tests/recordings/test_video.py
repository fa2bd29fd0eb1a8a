import os
import shutil
import socket
import struct
import subprocess

import av
import cv2
import numpy as np
import pytest

from pace_core import InputError, LimitError, Screen
from pace_core.jpeg import JpegFrame
from pace_core.recordings.sources import ReplaySource
from pace_core.recordings.video import Video
from pace_core.vision.image import Image

pytestmark = pytest.mark.skipif(not shutil.which("ffmpeg"), reason="ffmpeg writes the test videos")


def run_ffmpeg(*arguments):
    subprocess.run(["ffmpeg", "-v", "error", *map(str, arguments)], check=True)


def write_clip(path, *options, size="64x48", seconds=1):
    run_ffmpeg(
        "-f", "lavfi", "-i", f"testsrc=s={size}:r=10:d={seconds}", "-preset", "ultrafast", *options, path
    )
    return path


MAX_LEVEL_ERROR = 35  # the mean that subsampled chroma causes; a flipped frame has more
CLIP_OPTIONS = {
    "plain.mp4": "-movflags faststart",
    "fragmented.mp4": "-movflags frag_keyframe+empty_moov",
    "b-frames.avi": "-c:v libx264 -bf 2 -x264-params b-adapt=0",
    "late-start.mkv": "-output_ts_offset 50",
    "unknown-length.mkv": "-seekable 0 -live 1",
    "unknown-length.avi": "-seekable 0",
    "longer-audio.webm": "-map 1:a -c:v libvpx -deadline realtime",
    "longer-audio.flv": "-map 1:a -c:a pcm_s16le -ar 11025",
    "av1.webm": "-c:v libaom-av1 -usage realtime -cpu-used 8",
    "interlaced.mp4": "-flags +ildct+ilme -top 1",
    "ten-bit.mkv": "-pix_fmt yuv420p10le -colorspace bt709",
    "bottom-up.avi": "-c:v rawvideo -pix_fmt bgr24 -flipped_raw_rgb 1 -vf vflip",
    "wide-pixels.mp4": "-vf scale=32:48,setsar=2",
    "wide-pixels.h264": "-vf scale=32:48,setsar=2",
    "wide-pixels.mkv": "-vf scale=32:48,setsar=2 -c:v libvpx -deadline realtime",
    "square-pixels.h264": "",
    "smaller.h264": "-vf crop=54:32",
    "60-fps.h264": "-r 60",
    "motion.avi": "-c:v mjpeg -pix_fmt yuvj420p",
}


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    """A directory with one 2 s clip of 64x48 at 10 fps, encoded with each of CLIP_OPTIONS."""
    directory = tmp_path_factory.mktemp("clips")
    arguments = ["-f", "lavfi", "-i", "testsrc=s=64x48:r=10:d=2", "-f", "lavfi", "-i", "anullsrc=r=8000:d=4"]
    for name, options in CLIP_OPTIONS.items():
        arguments += [*f"-map 0:v -pix_fmt yuv420p -threads 1 {options}".split(), directory / name]
    run_ffmpeg(*arguments, "-frames:v", 1, directory / "first.png")
    return directory


def convert_to_grey(pixels, other):
    """Convert BGR `pixels`, unless the frame `other` has colour too."""
    return pixels if Image(other).pixels.ndim == 3 else cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY)


def sample_grey_frame(frame):
    return Image(frame).sample_grey_patch(31.5 + 23.5j, 1, np.empty((48, 64), np.float32))


def sample_green_frame(frame):
    Image(frame).sample_rgb_patch(31.5 + 23.5j, 1, patch := np.empty((48, 64, 3), np.float32))
    return 255 * patch[..., 1]


def write_file(path, *parts):
    path.write_bytes(b"".join(parts))
    return path


def list_replay_warnings(path):
    source = ReplaySource(path, screen=Screen(1920, 1080))
    list(source)
    return source.warnings


@pytest.mark.parametrize("name", [name for name in CLIP_OPTIONS if not name.startswith(("smaller", "60"))])
def test_whole_video_has_the_source_pixels_and_times(clips, name):
    video = Video(clips / name)
    frames, times = zip(*video, strict=True)
    assert times == pytest.approx(np.arange(20) / 10, abs=0.005)
    assert (video.size, video.is_truncated, video.damaged_frame_count) == ((64, 48), False, 0)
    assert video.duration < 60
    assert cv2.absdiff(frames[0], cv2.imread(str(clips / "first.png"))).mean() < MAX_LEVEL_ERROR
    tracked_frames, tracked_times = zip(*video.read_tracking_frames(), strict=True)
    assert tracked_times == times and isinstance(tracked_frames[0], JpegFrame) == (name == "motion.avi")
    grabbed = [convert() for _, convert in video.grab_frames()]
    for frame in (tracked_frames[-1], grabbed[-1]):
        for sample_frame in (sample_grey_frame, sample_green_frame):
            assert np.median(abs(sample_frame(frame) - sample_frame(convert_to_grey(frames[-1], frame)))) <= 2


def test_motion_jpeg_is_transformed_if_needed_and_a_damaged_frame_is_counted(clips, tmp_path):
    run_ffmpeg("-i", clips / "motion.avi", "-c", "copy", "-metadata:s:v", "rotate=90", tmp_path / "a.mov")
    video = Video(tmp_path / "a.mov")
    assert next(video.read_tracking_frames())[0].shape == video.size[::-1]
    head, _, tail = (clips / "motion.avi").read_bytes().rpartition(b"\xff\xd8")
    video = Video(write_file(tmp_path / "a.avi", head, b"..", tail))
    assert [frame is None for frame, _ in video.read_tracking_frames()] == [False] * 19 + [True]
    assert video.damaged_frame_count == 1


def test_each_frame_has_its_own_size_and_pixel_aspect_ratio(clips, tmp_path):
    parts = [(clips / f"{name}.h264").read_bytes() for name in ("square-pixels", "smaller", "wide-pixels")]
    shapes = [frame.shape[:2] for frame, _ in Video(write_file(tmp_path / "a.h264", *parts))]
    assert shapes == [(48, 64)] * 20 + [(32, 54)] * 20 + [(48, 64)] * 20


def test_raw_stream_has_its_declared_rate(clips):
    times = [t for _, t in Video(clips / "60-fps.h264")]
    assert times == pytest.approx(np.arange(120) / 60)


def test_timestamp_that_steps_back_slightly_does_not_shift_later_frames(clips, tmp_path):
    with av.open(clips / "motion.avi") as source, av.open(tmp_path / "a.mkv", "w") as output:
        stream = output.add_stream_from_template(source.streams.video[0])
        for index, (packet, pts) in enumerate(zip(source.demux(), (2, 4, 3, 5), strict=False)):
            packet.stream, packet.dts, packet.pts = stream, index, pts
            output.mux(packet)
    assert [t for _, t in Video(tmp_path / "a.mkv")] == pytest.approx([0, 0.2, 0.2, 0.3])


def test_display_matrix_is_applied_as_by_ffmpeg(clips, tmp_path):
    content = (clips / "wide-pixels.mp4").read_bytes()
    start, inputs, outputs = content.index(b"tkhd") + 44, [], []
    signs = [(1, 1), (1, -1), (-1, 1), (-1, -1)]
    matrices = [(x, 0, 0, 0, y) for x, y in signs] + [(0, x, 0, y, 0) for x, y in signs]
    for index, matrix in enumerate(matrices):
        packed = struct.pack(">5i", *(value << 16 for value in matrix))
        inputs += [
            "-i",
            write_file(tmp_path / f"{index}.mp4", content[:start], packed, content[start + 20 :]),
        ]
        size = "64x48" if matrix[0] else "48x64"
        outputs += ["-map", index, "-frames:v", 1, "-s", size, tmp_path / f"{index}.png"]
    run_ffmpeg(*inputs, *outputs)
    for index in range(len(matrices)):
        video, expected = Video(tmp_path / f"{index}.mp4"), cv2.imread(str(tmp_path / f"{index}.png"))
        assert video.size == expected.shape[1::-1]
        assert cv2.absdiff(next(iter(video))[0], expected).mean() < MAX_LEVEL_ERROR


def test_name_and_metadata_need_not_be_utf8(clips, tmp_path):
    content = (clips / "late-start.mkv").read_bytes().replace(b"Lavf", b"L\xe9vf")
    assert len(list(Video(write_file(tmp_path / os.fsdecode(b"s\xe9ance %d.mkv"), content)))) == 20


def test_trimmed_held_or_padded_video_is_not_cut_off(clips, tmp_path):
    run_ffmpeg("-ss", 1.5, "-i", clips / "plain.mp4", "-c", "copy", tmp_path / "trimmed.mp4")
    assert len(list(Video(tmp_path / "trimmed.mp4"))) == 5
    content = (clips / "av1.webm").read_bytes()
    duration_ms = struct.pack(">d", 2000)
    assert duration_ms in content
    write_file(tmp_path / "held.webm", content.replace(duration_ms, struct.pack(">d", 9000)))
    for name in ("plain.mp4", "motion.avi", "av1.webm"):
        write_file(tmp_path / name, (clips / name).read_bytes(), b"a vendor's trailer" * 9)
    assert [list_replay_warnings(path) for path in tmp_path.iterdir()] == [[]] * 5


@pytest.mark.parametrize("name", ["plain.mp4", "motion.avi", "late-start.mkv", "longer-audio.flv"])
def test_truncated_video_yields_its_whole_frames_and_is_flagged(clips, tmp_path, name):
    with av.open(clips / name) as container:
        packet = list(container.demux(video=0))[15]
    # FLV declares no length, so only a cut inside a packet is detectable.
    length = packet.pos + packet.size // 2 + 8 if name.endswith("flv") else packet.pos - 8 * ("avi" in name)
    path = write_file(tmp_path / name, (clips / name).read_bytes()[:length])
    assert len(list(Video(path))) == 15
    (warning,) = list_replay_warnings(path)
    assert warning.startswith("the video is cut off at 1.")
    assert warning.endswith(" of 2.0 s") or name.endswith(("mkv", "flv"))


def test_damaged_frame_is_skipped_and_counted(clips, tmp_path):
    with av.open(clips / "motion.avi") as container:
        damaged = bytes(list(container.demux())[5])
    content = (clips / "motion.avi").read_bytes().replace(damaged, bytes(len(damaged)))
    path = write_file(tmp_path / "a.avi", content)
    assert [round(10 * t) for _, t in Video(path)] == [*range(5), *range(6, 20)]
    assert list_replay_warnings(path) == ["1 damaged frames were skipped"]


def test_playlist_opens_no_file_or_address(clips, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(clips / "fragmented.mp4", "clip.mp4")
    with socket.create_server(("127.0.0.1", 0)) as server:
        hls = "#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\n{}\n#EXT-X-ENDLIST\n"
        url = f"http://127.0.0.1:{server.getsockname()[1]}/clip.mp4"
        for text in ("ffconcat version 1.0\nfile clip.mp4\n", hls.format("clip.mp4"), hls.format(url)):
            with pytest.raises(InputError, match="playlist"):
                Video(write_file(tmp_path / "list.m3u8", text.encode()))
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_audio_with_cover_art_is_rejected(clips, tmp_path):
    inputs = ["-i", clips / "longer-audio.flv", "-i", clips / "first.png", "-map", "0:a", "-map", 1]
    run_ffmpeg(*inputs, "-c:v", "copy", "-disposition:v", "attached_pic", tmp_path / "a.flac")
    with pytest.raises(InputError, match="has no video stream"):
        Video(tmp_path / "a.flac")


def test_metadata_and_bgr_channel_order_match_source(tmp_path):
    run_ffmpeg("-f", "lavfi", "-i", "color=red:s=64x48:r=10:d=2", "-c:v", "mjpeg", tmp_path / "red.avi")
    video = Video(tmp_path / "red.avi")
    assert (video.size, video.fps, video.frame_count, video.duration) == ((64, 48), 10, 20, 2)
    assert next(iter(video))[0][24, 32].tolist() == pytest.approx([0, 0, 255], abs=8)


def test_concatenated_clips_continue_at_frame_rate(tmp_path):
    path = write_clip(tmp_path / "twice.ts")
    path.write_bytes(2 * path.read_bytes())
    assert [t for _, t in Video(path)] == pytest.approx(np.arange(20) / 10)


@pytest.mark.parametrize("name", ["uneven.mp4", "uneven.mkv"])
def test_variable_frame_rate_keeps_timestamps(tmp_path, name):
    path = write_clip(tmp_path / name, "-vf", "select='lt(n,3)+eq(n,7)+gt(n,26)'", "-vsync", "vfr", seconds=3)
    video = Video(path)
    assert [t for _, t in video] == pytest.approx([0, 0.1, 0.2, 0.7, 2.7, 2.8, 2.9])
    assert not video.is_truncated


@pytest.mark.parametrize(
    ("name", "options", "size"),
    [
        ("grey.mkv", ["-pix_fmt", "gray", "-c:v", "ffv1"], (64, 48)),
        ("4k.mp4", ["-pix_fmt", "yuv420p"], (3840, 2160)),
        ("séance 1: été.mp4", [], (64, 48)),
    ],
)
def test_common_formats_give_three_channel_frames(tmp_path, name, options, size):
    path = write_clip(tmp_path / name, *options, size="{}x{}".format(*size), seconds=0.2)
    assert [frame.shape for frame, _ in Video(path)] == [(size[1], size[0], 3)] * 2


def test_unreadable_video_is_rejected_without_log_output(tmp_path, capfd):
    path = write_clip(tmp_path / "no-index.mp4")
    path.write_bytes(path.read_bytes()[:2000])
    (tmp_path / "notes.txt").write_text("not a video\n" * 500)
    for name in ("no-index.mp4", "notes.txt", "absent.mp4"):
        with pytest.raises(InputError, match=name):
            list(Video(tmp_path / name))
    assert not capfd.readouterr().err


def test_oversized_frames_are_rejected_on_opening(tmp_path):
    with pytest.raises(LimitError, match="8192 px"):
        Video(write_clip(tmp_path / "wide.mkv", "-c:v", "ffv1", size="8200x16", seconds=0.1))
