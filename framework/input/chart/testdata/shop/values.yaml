security: {fsGroup: 1}
db: {enabled: false}
