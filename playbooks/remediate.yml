---
- name: Repair pod DNS and pod networking
  hosts: "{{ query('podnet.doctor.targets') }}"
  gather_facts: false
  become: true
  strategy: linear
  vars:
    # Unless the inventory turns it off, which `ansible_pipelining: true` would overrule.
    audit_prefers_pipelining: true
  tasks:
    - name: Join kubespray's cluster group
      ansible.builtin.import_tasks: tasks/kubespray_group.yml

    - name: Run the role
      ansible.builtin.import_role:
        name: podnet.doctor.remediate
        rolespec_validate: false
