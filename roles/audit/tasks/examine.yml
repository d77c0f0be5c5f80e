---
- name: Read each host
  podnet.doctor.host:
    stage: collect

- name: Aim the probes
  podnet.doctor.fleet:
    stage: aim
  run_once: true
  register: audit_aim

- name: Probe from the pods
  podnet.doctor.host:
    stage: probe
  when: audit_aim.probing
  # Ansible starts a worker for each host only to skip it.
  run_once: "{{ not audit_aim.probing }}"
