# Each host is entered in a registry, and a hook in the module takes it out again when it goes.
- name: registry
  hosts: all
  tasks:
    - use: modules/registration
      with: {registry: registry}
