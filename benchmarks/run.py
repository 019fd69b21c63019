"""Time shrinkage beside its peers. See docs/performance.md."""

import argparse
import re
from pathlib import Path

import families
import groups
import interfaces
import results
import solvers


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="lasso paths, beside scikit-learn")
    parser.add_argument("--only", default="", help="a pattern that the job and problem must match")
    parser.add_argument("--save", type=Path, help="a folder for the table and the chart")
    options = parser.parse_args()
    found = []
    print(results.HEADER)
    for suite in (solvers, families, groups, interfaces):
        for result in suite.run(options.quick, re.compile(options.only).search):
            print(result.line(), flush=True)
            found.append(result)
    print(f"\n{results.summary(found)}")
    if options.save:
        options.save.mkdir(exist_ok=True)
        (options.save / "results.md").write_text(
            f"{results.summary(found)}\n\n{results.table(found)}\n"
        )
        results.chart(found, options.save / "performance.png")


if __name__ == "__main__":
    main()
