# Stands for a service: its configuration, a restart when that changes, and a health check.
inputs:
  name: {type: string, description: the folder that it lives in}
  release: {type: number, default: 1}
tasks:
  - name: config
    file: {source: app.conf.j2, template: true, destination: "{{ inputs.name }}/app.conf"}
  - name: restart
    remote-exec: {inline: [cp app.conf running], working_dir: "{{ inputs.name }}"}
  - name: health check
    remote-exec: {inline: [test -s running], working_dir: "{{ inputs.name }}"}
    retries: 5
    delay: 2s
