"""The simulated eye against geometrical optics."""

import numpy as np
import pytest

from pace_core.simulation.infrared import HEAD, LIGHT, SimulatedEye, normalise, protocol, simulated_rig

CORNEA = np.array([10.0, -20.0, -480.0])


class IdentityCamera:
    """Returns the 3D points that a camera would project."""

    centre = np.array([50.0, 190.0, -140.0])

    def project(self, points):
        return points


def test_cameras_are_aimed_at_the_head():
    rig = simulated_rig((640, 480))
    for camera in (rig.first, rig.second):
        assert camera.project(HEAD[None])[0] == pytest.approx([319.5, 239.5])
    assert rig.second.centre - rig.first.centre == pytest.approx([100, 0, 0])


def test_optical_axis_is_kappa_from_the_line_of_sight():
    pivot, target = np.array([[0.0, 0.0, -500.0]]), np.array([100.0, -50.0, 0.0])
    (cornea,), (axis,) = SimulatedEye(2.0, kappa_deg=(5, 1.5)).compute_pose(pivot, target[None, :2])
    assert cornea == pytest.approx(pivot[0] + 10.6 * axis)
    angles = [
        np.degrees([np.arctan2(x, z), np.arctan2(y, np.hypot(x, z))]) for x, y, z in (axis, target - cornea)
    ]
    assert angles[0] - angles[1] == pytest.approx([5, 1.5], abs=1e-3)


def test_glint_obeys_the_law_of_reflection():
    (surface,) = SimulatedEye().project_glint(IdentityCamera(), CORNEA[None])
    normal, incident = (surface - CORNEA) / 7.8, normalise(surface - LIGHT)
    reflected = incident - 2 * (incident @ normal) * normal
    assert reflected == pytest.approx(normalise(IdentityCamera.centre - surface), abs=1e-5)


def test_pupil_obeys_snells_law():
    axis = np.array([0.0, 0.0, 1.0])
    (surface,) = SimulatedEye().project_pupil(IdentityCamera(), CORNEA[None], axis[None])
    normal = (surface - CORNEA) / 7.8
    outside, inside = normalise(IdentityCamera.centre - surface), normalise(surface - CORNEA - 4.2 * axis)
    assert np.cross(outside, normal) == pytest.approx(1.336 * np.cross(inside, normal), abs=1e-5)


def test_protocol_pairs_each_head_position_with_each_grid_point():
    heads, points = protocol(3, (2, 2), seed=0, reach=0.5)
    assert points.tolist() == [[-85, -67.5], [-85, 67.5], [85, -67.5], [85, 67.5]] * 3
    assert not np.ptp(heads.reshape(3, 4, 3), axis=1).any() and len(np.unique(heads, axis=0)) == 3
    assert (np.abs(heads - HEAD) <= [75, 75, 100]).all()
