# One follower at a time: out of the leader's pool, new configuration, restart, back in.
# A follower whose configuration is already right is never drained.
#     landfall apply playbooks/rolling.yml -i inventories/demo.yml --var release=2
- name: rolling update
  hosts: followers
  serial: 1
  vars:
    release: 1
  tasks:
    - name: drain
      triggered_by: [config] # a later file: this fires when that is about to change
      delegate_to: leader
      remote-exec:
        inline:
          - rm -f pool/{{ host.name }}
          - echo drain {{ host.name }} >>pool.log
    - name: config
      file:
        content: "release = {{ vars.release }}\n"
        destination: app/app.conf
    - name: restart
      remote-exec: {inline: [cp app/app.conf app/running]}
    - name: health check
      remote-exec: {inline: [test -s app/running]}
      retries: 5
      delay: 2s
    - name: undrain
      delegate_to: leader
      remote-exec:
        inline:
          - mkdir -p pool
          - touch pool/{{ host.name }}
          - echo undrain {{ host.name }} >>pool.log
