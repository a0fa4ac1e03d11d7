format: thoughtline
version: 1
session:
  id: sample0000001
  created: 1700000000.0
  limits:
    thoughts: 40
    branches: 4
    revisions: 3
  brief:
    task: Speed up sign-in
    context: It takes 4 s.
    constraints:
    - No new service
    success_criteria:
    - Under 1 s
    failure_context: A cache did not help.
    depth: deep
  metadata:
    team: web
thoughts:
- number: 1
  text: Most of the time is in one handler.
  confidence: 0.0
  mode: inductive
  total: 12
  label: 7
  time: 1700000000.0
  notes:
  - type: background
    text: Since the last release.
  - type: focus
    text: latency
  - type: finding
    text: "3.6 s there."
  - type: file
    path: auth.py
    relevant: true
  - type: symbol
    text: sign_in
  - type: image
    source: flame.png
  - type: issue
    text: No time-out.
    severity: high
  - type: needs_more
  - type: repair
    text: A key was left out.
  metadata:
    ticket: 41
    tags:
    - a
    - b: null
    ratio: 0.5
    urgent: false
- number: 2
  text: Hashing is too slow.
  kind: hypothesis
  hypothesis: hyp_001
  confidence: 0.6
  total: 12
  time: 1700000001.25
  notes:
  - type: proposal
- number: 3
  text: Or the group look-up is.
  kind: branch
  branch: lookup
  origin: 1
  total: 12
  time: 1700000001.25
- number: 4
  text: Or the network is.
  kind: branch
  branch: network
  origin: 1
  total: 12
  time: 1700000001.25
- number: 5
  text: Hashing takes 80 ms.
  kind: evidence
  hypothesis: hyp_001
  total: 12
  time: 1700000001.25
  notes:
  - type: evidence
    source: profile
    hypothesis: hyp_001
    supports: false
    reliability: 0.9
- number: 6
  text: That is too little.
  kind: verification
  cites:
  - 5
  hypothesis: hyp_001
  total: 12
  time: 1700000001.25
  notes:
  - type: verdict
    hypothesis: hyp_001
    outcome: refutes
- number: 7
  text: Try the look-up.
  kind: hypothesis
  branch: lookup
  hypothesis: hyp_002
  total: 12
  time: 1700000001.25
  notes:
  - type: proposal
    statement: Groups load one by one.
    replaces: hyp_001
- number: 8
  text: Most of the time is in one query loop.
  kind: revision
  revises: 1
  confidence: 1.0
  total: 12
  time: 1700000001.25
- number: 9
  text: How many groups are there?
  kind: question
  total: 12
  time: 1700000001.25
  notes:
  - type: gap
    text: Largest user
- number: 10
  text: It is the look-up.
  kind: consolidation
  total: 12
  time: 1700000001.25
  notes:
  - type: closure
    branch: lookup
    kept: true
  - type: closure
    branch: network
    kept: false
    reason: Pings are fast.
- number: 11
  text: Load the groups in one query.
  kind: conclusion
  cites:
  - 7
  - 8
  total: 12
  final: true
  time: 1700000001.25
  notes:
  - type: decision
    context: A loop.
    objective: Fewer queries.
    decision: One join.
    next_step: Write it.
  - type: check
    aspect: constraints
    passed: true
    reason: Same database.
    item: No new service
  - type: assumption
    text: Groups fit in memory.
  - type: risk
    text: A wide join.
    mitigation: Select ids only.
  - type: task
    id: join
    text: Write the join.
  - type: task
    id: time
    text: Time it.
    after:
    - join
  - type: next_action
    text: Write the join.
- number: 12
  text: Time it first.
  kind: review
  cites:
  - 11
  total: 12
  time: 1700000001.25
  notes:
  - type: review
    verdict: needs_more
    reviewer: a model
    omitted:
    - flame.png
count: 12
