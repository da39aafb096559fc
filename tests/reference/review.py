"""A review page as a short script makes one: a figure and a WAV clip for each event."""

import base64
import csv
import io
from pathlib import Path

import soundfile
from matplotlib.figure import Figure


def write_page(table, out):
    parts = []
    for row in csv.DictReader(Path(table).read_text().splitlines()):
        rate = soundfile.info(row["filename"]).samplerate
        onset, offset = float(row["onset"]), float(row["offset"])
        start, stop = max(0, onset - 0.4), offset + 0.4
        samples, _ = soundfile.read(row["filename"], start=int(start * rate), stop=int(stop * rate))
        figure, picture, sound = Figure((6.4, 2.56)), io.BytesIO(), io.BytesIO()
        axes = figure.subplots()
        axes.specgram(samples, NFFT=512, Fs=rate, noverlap=256)
        axes.axvspan(onset - start, offset - start, fill=False)
        figure.savefig(picture, format="jpeg")
        soundfile.write(sound, samples, rate, format="WAV")
        picture, sound = (base64.b64encode(own.getvalue()).decode() for own in (picture, sound))
        parts.append(f'<img src="data:image/jpeg;base64,{picture}">')
        parts.append(f'<audio controls src="data:audio/wav;base64,{sound}"></audio>')
    Path(out).write_text("\n".join(parts))
