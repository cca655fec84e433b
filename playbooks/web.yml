# A web server on Debian or Ubuntu: nginx, its site, and the accounts of those who look after it.
# Every apply asks the hosts, so whatever has been changed by hand is put right.
#
#     landfall apply playbooks/web.yml --var-file admins.yml
#
# admins.yml has their keys by name, as in `admins: {ops: ["ssh-ed25519 AAAA… ops"]}`.
- name: web
  hosts: web
  become: true
  vars:
    admins: {}
    port: 80
    release: 1
  tasks:
    - assert:
        that: vars.port | int > 0
        message: "the port must be a number, not {{ vars.port }}"
    - package: {name: [nginx, cron, curl]}

    - group: {name: webadmins}
    - name: admins
      for_each: "{{ vars.admins }}"
      user:
        name: "{{ key }}"
        groups: [webadmins]
        shell: /bin/bash
        authorized_keys: "{{ item }}"
    - name: let them reload nginx
      file:
        content: "%webadmins ALL=(root) NOPASSWD: /usr/bin/systemctl reload nginx\n"
        destination: /etc/sudoers.d/webadmins
        mode: "0440"
        validate: visudo -cqf %s

    - name: folders
      for_each: [/srv/site/releases, /srv/site/cache]
      directory: {path: "{{ item }}", group: webadmins, mode: "2775"}
    - name: release
      file:
        source: web/site/
        destination: "/srv/site/releases/{{ vars.release }}"
        template: true
        exclusive: true
        mode: "0644"
    - link: {path: /srv/site/current, target: "releases/{{ vars.release }}"}
    - cron:
        name: tidy the cache
        schedule: 15 3 * * *
        command: find /srv/site/cache -type f -mtime +7 -delete

    - name: default site
      absent: {path: /etc/nginx/sites-enabled/default}
    - name: site
      file: {source: web/site.conf.j2, template: true, destination: /etc/nginx/conf.d/site.conf}
    - name: hide the version
      line:
        path: /etc/nginx/nginx.conf
        match: server_tokens
        after: ^http
        text: "\tserver_tokens off;"
    - service:
        name: nginx
        state: running
        enabled: true
        reload_on: [default site, site, hide the version]
    - service: {name: cron, state: running, enabled: true}
    - wait: {url: "http://127.0.0.1:{{ vars.port }}/"}

    - name: stop serving
      when: destroy
      service: {name: nginx, state: stopped}
