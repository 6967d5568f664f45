"""Quix Streams with a River model, as their users write it, on its default at-least-once.

python quix.py BROKER INPUT OUTPUT forest|linear|none
"""

import sys

from quixstreams import Application
from river import forest, linear_model, preprocessing

broker, source, sink, kind = sys.argv[1:]
model = {
    "forest": forest.ARFClassifier(seed=0),
    "linear": preprocessing.StandardScaler() | linear_model.LogisticRegression(),
    "none": None,
}[kind]


def predict_then_learn(event):
    probabilities = {True: 0.5, False: 0.5}
    if model is not None:
        probabilities = model.predict_proba_one(event["features"])
        model.learn_one(event["features"], event["label"] == "c1")
    named = {f"c{int(label)}": float(share) for label, share in probabilities.items()}
    return {
        "id": event["id"],
        "prediction": max(named, key=named.get, default=None),
        "probabilities": named,
    }


app = Application(
    broker_address=broker,
    consumer_group=f"{sink}.quix",
    auto_offset_reset="earliest",
    loglevel="ERROR",
    state_dir=f"{sink}.state",
)
app.dataframe(app.topic(source)).apply(predict_then_learn).to_topic(app.topic(sink))
app.run()
