# A leader makes a join token once, and each follower joins with it.
- name: leader
  hosts: leader
  tasks:
    - name: init
      remote-exec: {script: cluster/init.sh}
      run: once
    - name: read token
      remote-exec: {inline: [cat cluster/token]}
      register: token
      sensitive: true
      run: always
    - name: dissolve
      when: destroy
      remote-exec:
        inline:
          - echo "members left:" $(ls cluster/members)
          - rm -r cluster

- name: followers
  hosts: followers
  tasks:
    - name: config # waits for the leader, because the template names its result
      file:
        source: cluster/cluster.conf.j2
        template: true
        destination: cluster/cluster.conf
        mode: "0600"
    - name: join
      remote-exec: {script: cluster/join.sh}
    - name: enrol
      delegate_to: leader
      remote-exec: {inline: ["touch cluster/members/{{ host.name }}"]}
    - name: leave
      when: destroy
      delegate_to: leader
      remote-exec: {inline: ["rm -f cluster/members/{{ host.name }}"]}
