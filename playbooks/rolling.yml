# One follower at a time: out of the leader's pool, new configuration, restart, back in.
# A follower whose configuration is already right is never drained, and nor is any while another is down.
#     landfall apply playbooks/rolling.yml -i inventories/demo.yml --var release=2
- name: rolling update
  hosts: followers
  serial: {size: 1, first: follower-1, max_unavailable: 1}
  vars:
    release: 1
  tasks:
    - use: modules/app
      with: {name: app, release: "{{ vars.release }}"}
      before:
        - name: drain
          delegate_to: leader
          remote-exec:
            inline:
              - rm -f pool/{{ host.name }}
              - echo drain {{ host.name }} >>pool.log
      after:
        - name: undrain
          delegate_to: leader
          remote-exec:
            inline:
              - mkdir -p pool
              - touch pool/{{ host.name }}
              - echo undrain {{ host.name }} >>pool.log
