# A cluster on three kinds of host. Give each group its `connection`: `ssh` for `leaders`, which has one host,
# `winrm` for `windows`, and `ssm` for `private`.
- name: leader
  hosts: leaders
  tasks:
    - name: make token
      creates: cluster/token
      remote-exec:
        inline:
          - mkdir -p cluster
          - od -An -N16 -tx1 /dev/urandom | tr -d ' ' >cluster/token
    - name: read token
      register: token
      remote-exec: {inline: [cat cluster/token]}
    - {name: leave, when: destroy, absent: {path: cluster}}

- name: windows
  hosts: windows
  tasks:
    - {name: folder, directory: {path: 'C:\Cluster'}}
    - name: token
      file:
        content: "{{ results.token.stdout }}\n"
        destination: C:\Cluster\token
    - name: join
      register: receipt
      remote-exec:
        inline:
          - $token = Get-Content C:\Cluster\token
          - Write-Output ({{ facts.os_family | quote }} + " joined with $($token.Substring(0, 4))")
    - name: leave
      when: destroy
      remote-exec: {inline: ['Remove-Item -Recurse C:\Cluster']}

- name: private
  hosts: private
  tasks:
    - name: members
      file:
        content: "{% for receipt in results.receipt.by_host.values() %}{{ receipt.stdout }}\n{% endfor %}"
        destination: cluster/members
    - name: leave
      when: destroy
      remote-exec: {inline: [rm -r cluster]}
