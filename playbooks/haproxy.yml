# haproxy before some app servers, which are released, replaced and removed with no failed request.
# It needs Debian or Ubuntu, one host in the group `balancer`, and app-1 and others in `app`.
#     landfall tf apply playbooks/haproxy.yml --var release=2
#     landfall tf apply playbooks/haproxy.yml --var release=2 --rolling 1 -- -var image=2
- name: balancer
  hosts: balancer
  become: true
  tasks:
    - package: {name: haproxy}
    - name: pool tool
      file: {source: haproxy/pool.sh, destination: /usr/local/sbin/pool, mode: "0755"}
    - name: config
      file: {source: haproxy/base.cfg, destination: /etc/haproxy/base.cfg}
    - name: reload
      remote-exec: {inline: [pool reload]}

- name: app
  hosts: app
  become: true
  depends_on: balancer
  serial: {size: 1, first: app-1, max_unavailable: 1}
  vars:
    release: 1
  tasks:
    - package: {name: [curl, python3]}
    - name: release
      before:
        - name: drain
          delegate_to: balancer
          remote-exec: {inline: ["pool remove {{ host.name }}"]}
      tasks:
        - name: files
          file:
            source: haproxy/releases/{{ vars.release }}/
            destination: /srv/app/{{ vars.release }}
        - name: current
          link: {path: /srv/app/current, target: "{{ vars.release }}"}
        - name: unit
          file: {source: haproxy/app.service, destination: /etc/systemd/system/app.service}
        - service: {name: app, state: running, enabled: true, restart_on: [files, current, unit]}
        - name: health
          wait: {url: "http://127.0.0.1:8080/health"}
          timeout: 15s
        - name: keep as good
          link: {path: /srv/app/good, target: "{{ vars.release }}"}
      rescue:
        - name: roll back
          remote-exec:
            inline:
              - cp -PT /srv/app/good /srv/app/current
              - systemctl restart app
      after:
        - name: undrain
          delegate_to: balancer
          remote-exec: {inline: ["pool add {{ host.name }} {{ host.address }}:8080"]}

    - name: leave the pool
      when: destroy
      delegate_to: balancer
      remote-exec: {inline: ["pool remove {{ host.name }}"]}
