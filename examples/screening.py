"""
Title: Screening papers with the review loop
Description: Find nearly all the relevant papers in a pile without reading all of it.
Accelerator: None
"""

"""
## Introduction

A literature search has returned a thousand titles, and you want the few dozen that report on sleep
and memory. You know five such papers. `Review` offers the likeliest unread title, learns from your
answer, and tells you when it is safe to stop.

The titles here are made up, and a list of true labels plays the reader.
"""

import numpy as np

from keras_mvae import OneClassTextClassifier, Review

rng = np.random.default_rng(0)
SLEEP = ["a daytime nap", "sleep loss", "deep sleep", "insomnia", "a late bedtime"]
OTHER_CAUSES = ["caffeine", "exercise", "noise", "fasting", "music", "stress", "daylight", "zinc"]
MEMORY = ["word recall", "working memory", "memory for faces", "forgetting"]
OTHER_EFFECTS = ["blood pressure", "mood", "appetite", "balance", "pain", "heart rate", "weight"]
PEOPLE = ["students", "nurses", "older adults", "children", "pilots", "athletes", "twins", "mice"]
DESIGNS = ["A trial", "A cohort study", "A survey", "A replication", "A pilot study", "A review"]
VERBS = ["changes", "predicts", "affects", "shapes", "alters"]


def title(causes: list[str], effects: list[str]) -> str:
    cause, verb, effect, people, design = map(rng.choice, (causes, VERBS, effects, PEOPLE, DESIGNS))
    return f"{design} in {people}: how {cause} {verb} {effect}"


examples = [title(SLEEP, MEMORY) for _ in range(5)]
is_relevant = rng.random(1_000) < 0.08
pile = [title(SLEEP, MEMORY) if yes else title(OTHER_CAUSES, OTHER_EFFECTS) for yes in is_relevant]

"""
## Read until the test says stop

The goal `"find_all"` offers the likeliest texts first. The `"fast"` preset needs no download; leave
it out to use the multilingual encoder, which is better on real text.
"""

review = Review(examples, pile, goal="find_all", preset="fast")
while not review.can_stop(recall=0.95):
    rows = review.next(25)
    review.mark(rows, is_relevant[rows])

print(review.stopping(recall=0.95).message)
print(f"Read {len(review.curve)} of {len(pile)} titles.")
print(f"Found {(review.labels == 1).sum()} of the {is_relevant.sum()} relevant ones.")

"""
The matches turn up early, and most of the reading goes into showing that no more are left.
`review.curve` counts the matches found after each text.
"""

print(f"The last match was text number {review.curve.argmax() + 1}.")

"""
## Keep the marks, and the model

`history` is an ordinary table, which `restore` takes up in a later session. The classifier has
learned the marks, and can screen next year's search.
"""

review.history.to_csv("marks.csv", index=False)
review.classifier.save("sleep_and_memory.keras")

classifier = OneClassTextClassifier.load("sleep_and_memory.keras")
new_titles = ["How a daytime nap aids word recall in nurses", "How zinc lowers blood pressure"]
print(classifier.predict(new_titles))
