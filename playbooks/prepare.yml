---
- name: Bring hosts to their declared state
  hosts: "{{ query('podnet.doctor.targets') }}"
  gather_facts: false
  become: true
  strategy: linear
  # An installer that follows must not go on with only some of its hosts.
  any_errors_fatal: true
  vars:
    # Unless the inventory turns it off, which `ansible_pipelining: true` would overrule.
    audit_prefers_pipelining: true
  tasks:
    - name: Join kubespray's cluster group
      ansible.builtin.import_tasks: tasks/kubespray_group.yml

    - name: Run the role
      ansible.builtin.import_role:
        name: podnet.doctor.prepare
        rolespec_validate: false
