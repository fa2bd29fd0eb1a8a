"""Error on stills against EyeTrax, GazeFollower and EyeGestures."""

from bench.peers.accuracy import score_peer
from bench.peers.environments import EYEGESTURES, EYETRAX, GAZEFOLLOWER, Peer
from bench.peers.worker import start_peer_workers
from bench.protocol import ERROR_UNIT, STRAY_FRACTION, summarise_preset, summarise_scores
from bench.report import Options, Row
from bench.stills import people

PEERS = (EYETRAX, GAZEFOLLOWER, EYEGESTURES)


def run(options: Options) -> list[Row]:
    pace_errors = summarise_preset(people(options), "default")
    peer_errors = {peer.name: _summarise_peer(peer, options) for peer in PEERS}
    return [
        Row(measure, ERROR_UNIT, pace_error, peer_name, errors.get(measure), simulated=options.data is None)
        for measure, pace_error in pace_errors.items()
        for peer_name, errors in peer_errors.items()
    ]


def _summarise_peer(peer: Peer, options: Options) -> dict[str, float]:
    """Return the peer's errors by measure, or an empty dict if it is not installed."""
    clean_scores, stray_scores = [], []
    for person in people(options):
        # One process per person, because peers keep the first face that they see as a reference.
        with start_peer_workers([peer], options) as workers:
            if not workers:
                return {}
            scores = score_peer(workers[peer.name], person, (0.0, STRAY_FRACTION))
        clean_scores.append(scores[0.0])
        stray_scores.append(scores[STRAY_FRACTION])
    return summarise_scores(clean_scores, stray_scores)
