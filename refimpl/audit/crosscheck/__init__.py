"""`crosscheck`. Every kind of evidence becomes a trace, and each quantity in it is judged in one way.

check.py                         the door: a trace or a function goes to its problem, and a whole solver to solver.py
tolerance.py, diagnosis.py       whether a number fits; the search for what explains one that does not
audit.py, report.py              the findings, as they are gathered and as they are shown
problem.py                       what each problem offers; lm*.py, sqp*.py, ridge.py and the like are the problems
points.py                        sorts a log's points into probes, trials and iterates
solver.py, known.py, watch.py    pose known problems, note the points evaluated, replay them and judge the answers
lineage.py                       stands in for the replay where the solver is random
"""
