# Each host is entered in a registry, and taken out again when it goes. The hook runs on this
# machine, so it works even for a host that Terraform has already deleted.
- name: registry
  hosts: all
  vars:
    registry: ../inventories/scratch/registry
  environment:
    ENTRY: "{{ vars.registry }}/{{ host.name }}"
  tasks:
    - name: register
      local-exec:
        command: mkdir -p "${ENTRY%/*}" && echo {{ host.address }} >"$ENTRY"
    - name: deregister
      when: destroy
      local-exec:
        command: rm -f "$ENTRY"
