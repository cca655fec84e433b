# Enters a host in a registry, and takes it out again when it goes. The hook runs on this machine,
# so it works even for a host that Terraform has already deleted.
inputs:
  registry: {type: string, description: a folder in inventories/scratch}
  text: {type: string, default: "{{ host.address }}"}
tasks:
  - environment:
      ENTRY: "../../../inventories/scratch/{{ inputs.registry }}/{{ host.name }}"
    tasks:
      - name: register
        local-exec:
          command: mkdir -p "${ENTRY%/*}" && echo {{ inputs.text | quote }} >"$ENTRY"
      - name: deregister
        when: destroy
        local-exec:
          command: rm -f "$ENTRY"
