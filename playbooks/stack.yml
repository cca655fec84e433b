# The cluster, with two services on each follower that come from one module.
#     landfall apply playbooks/stack.yml -i inventories/demo.yml
#     landfall apply playbooks/stack.yml -i inventories/demo.yml --only api --var api_release=2
- include: cluster.yml

- name: services
  hosts: followers
  vars:
    api_release: 1
  tasks:
    - name: api
      use: modules/app
      with: {name: api, release: "{{ vars.api_release }}"}
    - name: worker
      use: modules/app
      with: {name: worker}
    - name: monitoring
      use: modules/registration
      with: {registry: monitored, text: "{{ facts.distribution }} on {{ facts.architecture }}"}
