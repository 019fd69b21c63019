"""The log loss and the time of `shrinkage.fit` on real tables of classes, beside boosting."""

import time

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split

import shrinkage
from public_tables import CLASSES


def main():
    print("| Table | Rows × columns | Classes | Boosting's log loss | Linear | Default ", end="")
    print("| Chosen | Linear, s | Default, s |\n|---|--:|--:|--:|--:|--:|---|--:|--:|")
    ratios = []
    for public in CLASSES:
        table, target = public.read(), public.target
        table = table.astype(dict.fromkeys(table.select_dtypes(exclude="number"), "category"))
        train, test = train_test_split(table, test_size=0.3, stratify=table[target], random_state=0)
        boosting = HistGradientBoostingClassifier(early_stopping=True, random_state=0)
        boosting.fit(train.drop(columns=target), train[target])
        theirs = log_loss(test[target], boosting.predict_proba(test.drop(columns=target)))
        losses, seconds = [], []
        for terms in ("linear", "auto"):
            start = time.perf_counter()
            model = shrinkage.fit(train, target, terms=terms)
            seconds.append(f"{time.perf_counter() - start:.1f}")
            losses.append(model.score(test)["log_loss"] / theirs)
        ratios.append(losses)
        cells = [public.name, f"{len(table):,} × {table.shape[1] - 1}", str(len(model.classes))]
        cells += [f"{theirs:.3f}", *(f"{each:.2f}" for each in losses), model.terms, *seconds]
        print(f"| {' | '.join(cells)} |", flush=True)
    linear, default = np.exp(np.log(ratios).mean(0))
    print(f"| Geometric mean | | | | {linear:.2f} | {default:.2f} | | | |")


if __name__ == "__main__":
    main()
