---
# Ansible starts a worker for each host only to skip it, so a stage that has nothing to do runs once.
- name: Probe from the pods
  podnet.doctor.host:
    stage: probe
  run_once: "{{ not audit_aim.probing }}"

- name: Aim at the names that were looked up
  podnet.doctor.fleet:
    stage: aim_at_names
  run_once: true
  when: audit_aim.has_names

- name: Call those names
  podnet.doctor.host:
    stage: probe
  when: audit_aim.has_names
  run_once: "{{ not audit_aim.has_names }}"

- name: Choose the lost probes to watch
  podnet.doctor.fleet:
    stage: aim_witness
  run_once: true
  register: audit_witness

- name: Watch for them
  podnet.doctor.host:
    stage: watch
  run_once: "{{ not audit_witness.watching }}"

- name: Send them again
  podnet.doctor.host:
    stage: resend
  run_once: "{{ not audit_witness.watching }}"

- name: Gather what was seen
  podnet.doctor.host:
    stage: gather
  run_once: "{{ not audit_witness.watching }}"
