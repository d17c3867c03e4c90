apiVersion: apps.example.com/v1
kind: Nginx
metadata:
  name: site
spec:
  replicas: 2
  image: nginx:stable
  port: 80
