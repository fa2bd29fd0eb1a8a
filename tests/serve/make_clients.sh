#!/bin/sh
# Creates the environment in which the tests run the real PsychoPy and PyGaze: build/clients, or $PACE_CLIENTS.
# PsychoPy's full dependencies take gigabytes, so only those that its eye tracking imports are installed.
set -eu
directory=${PACE_CLIENTS:-$(dirname "$0")/../../build/clients}
"${PYTHON:-python3}" -m venv "$directory"
install_packages() { "$directory/bin/python" -m pip install --quiet --no-compile --disable-pip-version-check "$@"; }
install_packages --no-warn-conflicts arabic-reshaper freetype-py gevent i18next json-tricks lxml matplotlib msgpack msgpack-numpy \
    numpy packaging pandas pillow psutil pygame pyglet==1.5.27 pyserial python-bidi python-xlib pyyaml requests scipy
install_packages --no-deps psychopy==2026.2.5 psychopy-eyetracker-gazepoint==0.0.5 python-pygaze==0.7.6
