---
- name: Report
  podnet.doctor.fleet:
    stage: report
  run_once: true

# Apart from the report, whose result holds text from the nodes and must not become a variable.
- name: See whether any host fails
  podnet.doctor.fleet:
    stage: any_verdict
  run_once: true
  register: audit_verdicts

- name: Set each host's status
  podnet.doctor.host:
    stage: verdict
  run_once: "{{ not audit_verdicts.any }}"
