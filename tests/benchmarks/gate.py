"""How often the gate is wrong, in seeded simulations. docs/ci.md has the table."""

from tests.support.gating import simulated

GATES = {15: 1000, 50: 600, 200: 300}  # by the number of cases


def main():
    print("| Cases | `--repeat` | False alarms | Runs | 0% is caught | 40% is caught |")
    print("|---|---|---|---|---|---|")
    for repeat in (1, 3):
        for cases, gates in GATES.items():
            same, never, fallen = (
                simulated(cases, gates, first=rate, repeat=repeat) for rate in (None, 0, 0.4)
            )
            print(
                f"| {cases} | {repeat} | {same.failed:.1%} | {same.runs:.2f}× "
                f"| {never.caught:.0%} | {fallen.caught:.0%} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
